package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/prose"
)

// nameThenCommand accepts "NAME -- COMMAND...", and leaves the name in its recorded spelling.
func nameThenCommand(what string, needsCommand bool) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) (err error) {
		switch dash := cmd.ArgsLenAtDash(); {
		case len(args) == 0 || dash == 0:
			return fmt.Errorf("name the %s first", what)
		case dash > 1 || dash < 0 && len(args) > 1:
			return fmt.Errorf("put -- between the %s's name and the command", what)
		case (dash == 1 || needsCommand) && (len(args) == 1 || args[1] == ""):
			return errors.New("give a command after --")
		}
		args[0], err = cleanName(what, args[0])
		return err
	}
}

func cleanName(what, name string) (string, error) {
	name, err := config.CleanName(name)
	if err != nil {
		return "", usageError("the %s's name %w", what, err)
	}
	return name, nil
}

// override puts the command and the flags that were given in place of the job's keys.
func override(job *config.Job, given config.Job, flags *pflag.FlagSet) error {
	var problems []error
	flags.Visit(func(f *pflag.Flag) {
		var err error
		switch f.Name {
		case "timeout":
			job.Timeout = given.Timeout
			if job.Timeout.Duration == 0 {
				err = errors.New("must be more than 0")
			}
		case "min-duration":
			job.MinDuration = given.MinDuration
		case "hold-exit-code":
			job.HoldExitCodes, err = given.HoldExitCodes, config.CheckHoldCodes(given.HoldExitCodes)
		case "lock":
			job.Lock, err = config.CleanName(given.Lock)
		case "expect-file":
			job.Expect.File, err = config.EvidencePath(given.Expect.File)
			err = cmp.Or(err, config.CheckGlob(given.Expect.File))
		case "expect-grows":
			job.Expect.Grows, err = config.EvidencePath(given.Expect.Grows)
			err = cmp.Or(err, config.CheckGrows(given.Expect.Grows))
		case "expect-contains":
			job.Expect.Contains, err = given.Expect.Contains, config.CheckContains(given.Expect.Contains)
		case "expect-json":
			job.Expect.JSON = given.Expect.JSON
		case "expect-check":
			job.Expect.Check = given.Expect.Check
		case "announce":
			job.Announce = given.Announce
		}
		if f.Name != "profile" && f.Value.String() == "" { // an unset shell variable must not switch the evidence off
			err = errors.New("is empty; give it a value")
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("--%s %w", f.Name, err))
		}
	})
	if job.TimeoutTooShort() {
		timeout := prose.Duration(job.Timeout.Duration)
		problems = append(problems, fmt.Errorf("--min-duration is not below the timeout of %s, so no run could be ok", timeout))
	}
	if len(given.Command) > 0 {
		here, _ := os.Getwd() // one that has been deleted gives the home
		job.Command, job.Dir = given.Command, cmp.Or(job.Dir, here)
	}
	if len(job.Command) == 0 {
		problems = append(problems, fmt.Errorf("job %q has no command; give one after --, or add it to a [[job]] in config.toml",
			job.Name))
	}
	return errors.Join(problems...)
}
