package demo

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/standin"
)

func (s *sandbox) revokedKey(ctx context.Context) error {
	before, err := s.healthyPID(ctx)
	if err != nil {
		return err
	}
	if err := s.revokeKey(ctx); err != nil {
		return err
	}
	if err := s.restoreKey(ctx); err != nil {
		return err
	}
	after, err := s.healthyPID(ctx)
	if err != nil {
		return err
	}
	if after != before {
		return fmt.Errorf("the gateway was restarted: pid %d became %d", before, after)
	}
	s.print(Checked, fmt.Sprintf("One %s alert, resolved by a good turn. Pid %d was never restarted.", incident.TurnsFailing.Code, after))
	return nil
}

// revokeKey has a turn fail, and shows that clawsup sees what the gateway's own probe does not.
func (s *sandbox) revokeKey(ctx context.Context) error {
	s.print(Story, "The model's key is revoked, and then the owner writes to the agent.")
	err := errors.Join(s.gateway.SetFaults(standin.Faults{RevokedKey: true}), s.gateway.SendToAgent(ownerChat, "are you there?"))
	if err != nil {
		return err
	}
	if err := s.awaitThinking(ctx, record.AbilityFailing, record.GatewayDegraded); err != nil {
		return err
	}
	if err := errors.Join(s.awaitTurnsAlert(ctx), s.showChat(), s.checkReady(ctx)); err != nil {
		return err
	}
	s.print(Story, "\nThe gateway's /readyz still answers 200. clawsup reads how the turns ended.")
	return s.run(ctx, 0, "status")
}

func (s *sandbox) restoreKey(ctx context.Context) error {
	s.print(Story, "\nThe key works again, and the owner writes once more.")
	err := errors.Join(s.gateway.SetFaults(standin.Faults{}), s.gateway.SendToAgent(ownerChat, "and now? @@say:I am here.@@"))
	if err != nil {
		return err
	}
	if err := s.awaitThinking(ctx, record.AbilityOK, record.GatewayHealthy); err != nil {
		return err
	}
	return errors.Join(awaitOnce(ctx, s.gateway.Chat, "Resolved"), s.awaitTurnsAlert(ctx), s.showChat())
}

// awaitTurnsAlert fails if the owner has had the alert more than once.
func (s *sandbox) awaitTurnsAlert(ctx context.Context) error {
	return awaitOnce(ctx, s.gateway.Chat, incident.TurnsFailing.Title)
}

// awaitThinking waits until the status says both of these.
func (s *sandbox) awaitThinking(ctx context.Context, thinks record.AbilityState, gateway record.GatewayState) error {
	return await(ctx, fmt.Sprintf("a %s gateway with thinks: %s", gateway, thinks), func() (bool, error) {
		status, err := queryJSON[record.Status](ctx, s, "status")
		return status.Agent.Thinks.State == thinks && status.Gateway.State == gateway, err
	})
}

// checkReady asks the gateway's own probe.
func (s *sandbox) checkReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("http://127.0.0.1:%d/readyz", s.port), nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("/readyz should answer 200, not %d", response.StatusCode)
	}
	return nil
}
