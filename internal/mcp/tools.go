package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/control"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/secret"
	"github.com/clawsup/clawsup/internal/store"
	"github.com/clawsup/clawsup/restart"
)

// A list is kept short, because it goes into a model's context.
const (
	usualRows = 20
	mostRows  = 100
)

const restartTool = "gateway_restart"

type tools struct{ client Operations }

func (t tools) addTo(server *sdk.Server) {
	add(server, t.client, &sdk.Tool{
		Name: restartTool,
		Description: "Restart the gateway that you run in, safely. Use this, never `openclaw gateway restart` or systemctl. " +
			"It validates and rehearses the config first, and refuses a bad one with nothing touched. Otherwise it returns: " +
			"end your turn, because the restart waits for that. You are woken afterwards with the task, the context and the outcome.",
		Annotations: &sdk.ToolAnnotations{OpenWorldHint: new(false)},
	}, t.restart)
	add(server, t.client, &sdk.Tool{
		Name: "gateway_update",
		Description: "Update the OpenClaw that you run in, safely. Use this, never `openclaw update` or npm. The gateway is down for " +
			"some minutes, and a release that fails is undone. End your turn when it returns. You are woken with the outcome.",
		Annotations: &sdk.ToolAnnotations{OpenWorldHint: new(true)},
	}, t.update)
	reading := func(name, description string) *sdk.Tool {
		hints := &sdk.ToolAnnotations{ReadOnlyHint: true, OpenWorldHint: new(false)}
		return &sdk.Tool{Name: name, Description: description, Annotations: hints}
	}
	add(server, t.client, reading("restart_outcome",
		"Show one restart: its state, each step's evidence, and why it was refused or rolled back."), t.outcome)
	add(server, t.client, reading("status",
		"Show whether you hear, think and answer (each ok, failing or unknown, with its evidence), "+
			"the gateway's state, the last restart, each job's last verdict, open incidents and unsent messages."), t.status)
	add(server, t.client, reading("runs",
		"List runs of scheduled jobs, newest first, with the verdict, its cause and the fix."), t.runs)
	add(server, t.client, reading("incidents",
		"List the open problems, newest first, with the fix for each."), t.incidents)
}

type restartArguments struct {
	Task          string `json:"task" jsonschema:"Why you restart, in one line. It is announced in the chat."`
	Context       string `json:"context,omitempty" jsonschema:"A note to yourself for afterwards: what you changed, how to check it, and what to do next. No secrets."`
	ResumeMessage string `json:"resume_message,omitempty" jsonschema:"What the chat is told once the gateway is back."`
	Session       string `json:"session,omitempty" jsonschema:"The key of the conversation to wake. Leave it out, unless a refusal asks for it."`
	ExpectVersion string `json:"expect_version,omitempty" jsonschema:"The OpenClaw version that must come up, if you know it."`
}

type updateArguments struct {
	Version       string `json:"version,omitempty" jsonschema:"A version such as 2026.9.6, or a tag such as beta. Leave it out for the newest."`
	Task          string `json:"task,omitempty" jsonschema:"Why you update, in one line. It is announced in the chat."`
	Context       string `json:"context,omitempty" jsonschema:"A note to yourself for afterwards. No secrets."`
	ResumeMessage string `json:"resume_message,omitempty" jsonschema:"What the chat is told once the gateway is back."`
	Session       string `json:"session,omitempty" jsonschema:"The key of the conversation to wake. Leave it out, unless a refusal asks for it."`
}

type accepted struct {
	ID    string              `json:"id"`
	State record.RestartState `json:"state"`
	Next  string              `json:"next"`
}

func (t tools) restart(ctx context.Context, in restartArguments) (accepted, error) {
	return t.submit(ctx, record.Request{
		Task: in.Task, Context: in.Context, ResumeMessage: in.ResumeMessage, Session: in.Session, ExpectVersion: in.ExpectVersion,
	})
}

func (t tools) update(ctx context.Context, in updateArguments) (accepted, error) {
	if t.client.GatewayExcludesTool(ctx, Name, restartTool) { // an update is a restart
		return accepted{}, fmt.Errorf("%s is excluded, so you may not update either; ask your owner to run `clawsup update`", restartTool)
	}
	release, ok := restart.ParseRelease(cmp.Or(in.Version, record.NewestRelease))
	if !ok {
		return accepted{}, errors.New("version must be one such as 2026.9.6, or a tag such as beta; leave it out for the newest")
	}
	return t.submit(ctx, record.Request{
		UpdateTo: release, Task: cmp.Or(in.Task, restart.UpdateTask),
		Context: in.Context, ResumeMessage: in.ResumeMessage, Session: in.Session,
	})
}

// submit returns once the request can no longer be refused.
func (t tools) submit(ctx context.Context, request record.Request) (accepted, error) {
	request.ID = restart.NewID()
	if err := restart.CheckRequest(request); err != nil {
		return accepted{}, err
	}
	r, err := t.client.Submit(ctx, control.RestartRequest{Request: request})
	if err == nil {
		r, err = t.client.Follow(ctx, r, true, func(record.Restart) {})
	}
	switch {
	case errors.Is(err, control.ErrNoDaemon): // this server would die with the gateway, so it cannot stand in
		return accepted{}, fmt.Errorf("%w, so nothing was restarted; ask the owner to run `clawsup install`", err)
	case err != nil:
		return accepted{}, err
	case r.State == record.RestartCompleted && len(r.Starts) == 0:
		return accepted{r.ID, r.State, "OpenClaw " + r.Update.From + " is installed already, so nothing was touched."}, nil
	case r.State.Ended() && len(r.Starts) == 0:
		return accepted{}, fmt.Errorf("restart %s is %s, and nothing was touched: %s", r.ID, r.State, r.Reason)
	case r.State.Ended():
		return accepted{r.ID, r.State, "It is already over; restart_outcome has the evidence."}, nil
	case r.State == record.RestartAwaitingApproval:
		return accepted{r.ID, r.State, "The owner must run `clawsup approve " + r.ID + "`; you cannot. " +
			"Say so, and end your turn. You will be woken after the restart."}, nil
	}
	return accepted{r.ID, r.State, "End your turn now, with no more tool calls: the restart waits for it. " +
		"You will be woken with the outcome."}, nil
}

type outcomeArguments struct {
	ID string `json:"id,omitempty" jsonschema:"The id that gateway_restart or gateway_update returned. Leave it out for the latest restart."`
}

func (t tools) outcome(ctx context.Context, in outcomeArguments) (record.Restart, error) {
	if in.ID != "" {
		r, err := t.client.Restart(ctx, in.ID)
		if errors.Is(err, store.ErrNotFound) {
			id := secret.ExcerptLine(in.ID, 64, t.client.Secrets(ctx)...)
			err = fmt.Errorf("there is no restart %q; leave the id out for the latest one", id)
		}
		return r, err
	}
	latest, err := t.client.Restarts(ctx, 1)
	if len(latest) == 0 {
		return record.Restart{}, cmp.Or(err, errors.New("there has been no restart yet"))
	}
	return latest[0], nil
}

func (t tools) status(ctx context.Context, _ struct{}) (record.Status, error) {
	status, err := t.client.Status(ctx)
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
	job, err := config.CleanName(in.Job)
	if err != nil && in.Job != "" {
		return runList{}, fmt.Errorf("the job's name %w", err)
	}
	runs, err := t.client.Runs(ctx, store.RunFilter{Job: job, Limit: cmp.Or(in.Limit, usualRows)})
	if err == nil && job != "" && len(runs) == 0 {
		err = fmt.Errorf("no job named %q has run; the status tool lists the jobs", job)
	}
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
	incidents, err := t.client.Incidents(ctx, in.All)
	shown := min(len(incidents), mostRows)
	list := incidentList{Incidents: incidents[:shown], LeftOut: len(incidents) - shown}
	if status, err := t.client.Status(ctx); err == nil && !status.Daemon.Running {
		list.Warning = "The clawsup daemon is not running, so nothing is being watched. Tell the owner."
	}
	return list, err
}
