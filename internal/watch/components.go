package watch

import "context"

type componentCheck struct{ *Monitor }

func newComponentCheck(m *Monitor) *componentCheck { return &componentCheck{Monitor: m} }

func (c *componentCheck) check(context.Context, poll) error { return nil }
