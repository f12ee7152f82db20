package gateway

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/service"
)

// Finder keeps track of the gateway, whose service and config can change at any time.
type Finder struct {
	home   config.Home
	config *loop.Observable[*config.Config]
	// searching keeps an older search from overwriting the result of a newer one.
	searching sync.Mutex
	last      loop.Observable[searchResult]
}

// searchResult is the gateway, or why there is none.
type searchResult struct {
	instance *Instance
	err      error
}

// NewFinder returns a finder that has not searched yet.
func NewFinder(home config.Home, cfg *loop.Observable[*config.Config]) *Finder {
	return &Finder{home: home, config: cfg}
}

// Find looks for the gateway again. If the manager is only slow to answer, it returns the last one with the error.
func (f *Finder) Find(ctx context.Context) (*Instance, error) {
	f.searching.Lock()
	defer f.searching.Unlock()
	last, _ := f.Last()
	g, err := find(ctx, f.home, f.config.Get(), last)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil && last != nil && !errors.Is(err, ErrNoGateway) && !errors.Is(err, service.ErrNotFound) {
		return last, err
	}
	f.last.Set(searchResult{g, err})
	return g, err
}

// Refresh is Find for a caller that goes on without a gateway. The watch and the status say why there is none.
func (f *Finder) Refresh(ctx context.Context) { _, _ = f.Find(ctx) }

// Last returns the gateway as it was last found, or nil and the reason.
func (f *Finder) Last() (*Instance, error) {
	last := f.last.Get()
	return last.instance, last.err
}

// Dial connects to the gateway as it was last found.
func (f *Finder) Dial(ctx context.Context) (*openclaw.Client, error) {
	g, err := f.Last()
	if g == nil {
		return nil, fmt.Errorf("%w: %w", openclaw.ErrUnavailable, err)
	}
	return g.Dial(ctx)
}
