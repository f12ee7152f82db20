package mcp

import (
	"cmp"
	"context"
	"fmt"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/clawsup/clawsup/internal/record"
)

// A list is kept short, because it goes into a model's context.
const (
	usualRows = 20
	mostRows  = 100
)

type tools struct{ backend Backend }

func (t tools) addTo(server *sdk.Server) {
	add(server, t.backend, &sdk.Tool{
		Name: "gateway_restart",
		Description: "Restart the gateway that you run in, safely. Use this, never `openclaw gateway restart` or systemctl. " +
			"It validates the config first, and refuses a bad one with nothing touched. Otherwise it returns at once: end your turn, " +
			"because the restart waits for that. You are woken afterwards with the task, the context and the outcome.",
		Annotations: &sdk.ToolAnnotations{OpenWorldHint: new(false)},
	}, t.restart)
	reading := func(name, description string) *sdk.Tool {
		return &sdk.Tool{Name: name, Description: description, Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true, OpenWorldHint: new(false)}}
	}
	add(server, t.backend, reading("restart_outcome",
		"Show one restart: its state, each step's evidence, and why it was refused or rolled back."), t.outcome)
	add(server, t.backend, reading("status",
		"Show the gateway's state, the last restart, each job's last verdict, open incidents and unsent messages."), t.status)
	add(server, t.backend, reading("runs",
		"List runs of scheduled jobs, newest first, with the verdict, its cause and the fix."), t.runs)
	add(server, t.backend, reading("incidents",
		"List the open problems, newest first, with the fix for each."), t.incidents)
}

type restartArguments struct {
	Task          string `json:"task" jsonschema:"Why you restart, in one line. It is announced in the chat."`
	Context       string `json:"context,omitempty" jsonschema:"A note to yourself for afterwards: what you changed, how to check it, and what to do next. No secrets."`
	ResumeMessage string `json:"resume_message,omitempty" jsonschema:"What the chat is told once the gateway is back."`
	Session       string `json:"session,omitempty" jsonschema:"The key of the conversation to wake. Leave it out, unless a refusal asks for it."`
	ExpectVersion string `json:"expect_version,omitempty" jsonschema:"After an update, the OpenClaw version that must come up."`
}

type accepted struct {
	ID    string              `json:"id"`
	State record.RestartState `json:"state"`
	Next  string              `json:"next"`
}

func (t tools) restart(ctx context.Context, in restartArguments) (accepted, error) {
	r, err := t.backend.Submit(ctx, record.Request{
		Task: in.Task, Context: in.Context, ResumeMessage: in.ResumeMessage, Session: in.Session, ExpectVersion: in.ExpectVersion,
	})
	switch {
	case err != nil:
		return accepted{}, err
	case r.State.Ended() && len(r.Starts) == 0:
		return accepted{}, fmt.Errorf("restart %s is %s, and nothing was touched: %s", r.ID, r.State, r.Reason)
	case r.State.Ended():
		return accepted{r.ID, r.State, "It is already over; restart_outcome has the evidence."}, nil
	case r.State == record.RestartAwaitingApproval:
		return accepted{r.ID, r.State, "The owner must run `clawsup approve " + r.ID + "`; you cannot. Say so, and end your turn. You will be woken after the restart."}, nil
	}
	return accepted{r.ID, r.State, "End your turn now, with no more tool calls: the restart waits for it. You will be woken with the outcome."}, nil
}

type outcomeArguments struct {
	ID string `json:"id,omitempty" jsonschema:"The id that gateway_restart returned. Leave it out for the latest restart."`
}

func (t tools) outcome(ctx context.Context, in outcomeArguments) (record.Restart, error) {
	return t.backend.Restart(ctx, in.ID)
}

func (t tools) status(ctx context.Context, _ struct{}) (record.Status, error) {
	status, err := t.backend.Status(ctx)
	if status.LastRestart != nil {
		status.LastRestart.Context = "" // it may be long, and restart_outcome has it
	}
	return status, err
}

type runsArguments struct {
	Job   string `json:"job,omitempty" jsonschema:"A job's name, as status gives it. Leave it out for all jobs."`
	Limit int    `json:"limit,omitempty" jsonschema:"How many, from 1 to 100. The default is 20."`
}

type runList struct {
	Runs []record.Run `json:"runs"`
}

func (t tools) runs(ctx context.Context, in runsArguments) (runList, error) {
	if in.Limit < 0 || in.Limit > mostRows {
		return runList{}, fmt.Errorf("limit is %d; give a number from 1 to %d, or leave it out", in.Limit, mostRows)
	}
	runs, err := t.backend.Runs(ctx, in.Job, cmp.Or(in.Limit, usualRows))
	return runList{runs}, err
}

type incidentsArguments struct {
	All bool `json:"all,omitempty" jsonschema:"List the resolved ones too."`
}

type incidentList struct {
	Incidents []record.Incident `json:"incidents"`
	LeftOut   int               `json:"left_out,omitempty"`
	Warning   string            `json:"warning,omitempty"`
}

func (t tools) incidents(ctx context.Context, in incidentsArguments) (incidentList, error) {
	incidents, err := t.backend.Incidents(ctx, in.All)
	shown := min(len(incidents), mostRows)
	list := incidentList{Incidents: incidents[:shown], LeftOut: len(incidents) - shown}
	if status, err := t.backend.Status(ctx); err == nil && !status.Daemon.Running {
		list.Warning = "The clawsup daemon is not running, so nothing is being watched. Tell the owner."
	}
	return list, err
}
