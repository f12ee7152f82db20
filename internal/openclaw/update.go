package openclaw

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/pattern"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/subprocess"
)

// LongestUpdate is how long OpenClaw's updater may take.
const LongestUpdate = 30 * time.Minute

// updateReport is what `openclaw update --json` prints, with or without --dry-run.
type updateReport struct {
	Status, Reason string
	Root           string
	TargetVersion  string
	DowngradeRisk  bool
	FailedStep     struct{ StderrTail string }
}

// PreviewUpdate asks OpenClaw's updater which release it would install for a version, a tag or a
// tarball, and changes nothing. The answer is empty for a tarball, and the installed release if there is no newer.
func (i Install) PreviewUpdate(ctx context.Context, to string) (version string, _ error) {
	cmd, err := i.updateCommand(to, "--dry-run")
	if err != nil {
		return "", err
	}
	output, err := cmd.Run(ctx)
	report, err := i.readUpdateReport(output, err)
	if err != nil {
		return "", err
	}
	root, _ := filepath.EvalSymlinks(report.Root) // empty if it is not there
	switch {
	case root != packageRoot(i.Entry):
		return "", fmt.Errorf("`openclaw update` would change %s, but the gateway runs from %s; "+
			"`openclaw gateway install --force` points the service at your shell's OpenClaw", report.Root, packageRoot(i.Entry))
	case report.TargetVersion == "" && !filepath.IsAbs(to):
		return "", errors.New("`openclaw update` cannot tell which release to install; check the version, and that npm can connect")
	case report.DowngradeRisk && to == record.NewestRelease:
		return i.Version, nil
	}
	return report.TargetVersion, nil
}

// UpdateCommand installs a release, and leaves the gateway's service alone. UpdateError reads what came of it.
func (i Install) UpdateCommand(to string) (subprocess.Command, error) {
	cmd, err := i.updateCommand(to, "--no-restart", "--yes")
	cmd.Timeout = LongestUpdate
	return cmd, err
}

// UpdateError returns why the updater failed, if it did. output and err are its command's.
func (i Install) UpdateError(output subprocess.Output, err error) error {
	_, err = i.readUpdateReport(output, err)
	return err
}

// registrySetting matches the variables by which npm finds its registry, which a service file does not usually have.
var registrySetting = pattern.New(`(?i)^(?:npm_config_\w+|(?:https?|no)_proxy|NODE_EXTRA_CA_CERTS)=`)

func (i Install) updateCommand(to string, flags ...string) (subprocess.Command, error) {
	if to != record.NewestRelease {
		flags = append(flags, "--tag", to)
	}
	cmd, err := i.command(slices.Concat([]string{"update", "--json"}, flags)...)
	own := slices.DeleteFunc(slices.Clone(i.local.hints.Env), func(v string) bool { return !registrySetting().MatchString(v) })
	env := environ(cmd.Env).outsideService()
	cmd.Env = slices.Concat(own, env)
	if filepath.IsAbs(i.Node) { // npm is beside it
		cmd.Env = append(cmd.Env, "PATH="+filepath.Dir(i.Node)+":"+env.get("PATH"))
	}
	return cmd, err
}

func (i Install) readUpdateReport(output subprocess.Output, err error) (report updateReport, _ error) {
	decodeErr := decodeReport(output.Stdout, &report)
	if err == nil && decodeErr == nil && (report.Status == "" || report.Status == "ok") {
		return report, nil
	}
	how := strings.TrimSuffix(report.Status+": "+report.Reason, ": ")
	if how == "" {
		how = cmp.Or(err, errors.New("it gave no report")).Error()
	}
	printed := i.outputTail(cmp.Or(report.FailedStep.StderrTail, output.Stderr, "it printed no error"))
	return report, fmt.Errorf("`openclaw update` did not succeed (%s): %s", how, printed)
}
