package watch

import "context"

type spendCheck struct{ *Monitor }

func newSpendCheck(m *Monitor) *spendCheck { return &spendCheck{Monitor: m} }

func (c *spendCheck) check(context.Context, poll) error { return nil }
