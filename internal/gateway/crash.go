package gateway

import "context"

// RecordedCrash is empty under a manager that keeps no log.
func (g *Instance) RecordedCrash(ctx context.Context, startID string) string {
	history, kept := g.Driver.(interface {
		RecordedCrash(ctx context.Context, startID string) string
	})
	if !kept {
		return ""
	}
	return history.RecordedCrash(ctx, startID)
}

func (g *Instance) LiftBreaker(ctx context.Context, channels []string) (awaited []string, err error) {
	client, err := g.Dial(ctx)
	if err != nil {
		return channels, err
	}
	defer client.Close()
	return client.LiftBreaker(ctx, channels)
}
