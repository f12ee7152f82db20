package config

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"
)

// Expect is the evidence that a run must leave. A relative path is taken from the job's folder.
type Expect struct {
	File     string  `toml:"file"`
	Grows    string  `toml:"grows"`
	Contains string  `toml:"contains"`
	JSON     bool    `toml:"json"`
	Check    Command `toml:"check"`
}

// AutomationExpect is who must answer a run, and the evidence that it must leave.
type AutomationExpect struct {
	Model    string  `toml:"model"`
	Runtime  string  `toml:"runtime"`
	File     string  `toml:"file"`
	Grows    string  `toml:"grows"`
	Contains string  `toml:"contains"`
	Check    Command `toml:"check"`
}

// Evidence returns the keys that an automation shares with a job.
func (e AutomationExpect) Evidence() Expect {
	return Expect{File: e.File, Grows: e.Grows, Contains: e.Contains, Check: e.Check}
}

func (e *AutomationExpect) check(c checker) {
	e.Model, e.Runtime = strings.TrimSpace(e.Model), strings.TrimSpace(e.Runtime)
	if provider, model, _ := strings.Cut(e.Model, "/"); c.has("model") && (provider == "" || model == "") {
		c.fail("model", `must name a provider and a model, such as "openai/gpt-5.6-terra"`)
	}
	if c.has("runtime") && e.Runtime == "" {
		c.fail("runtime", `is empty; write a runtime such as "openclaw" or "codex", or remove the key`)
	}
	checkEvidence(c, &e.File, &e.Grows, e.Contains, e.Check)
	c.path("file", &e.File)
	c.path("grows", &e.Grows)
}

// checkEvidence checks the keys that the expect tables of jobs and automations share.
func checkEvidence(c checker, file, grows *string, contains string, check Command) {
	c.command("check", check)
	c.failOn("file", CheckGlob(*file))
	checkEvidencePath(c, "file", file)
	c.failOn("grows", CheckGrows(*grows))
	checkEvidencePath(c, "grows", grows)
	if c.has("contains") {
		c.failOn("contains", CheckContains(contains))
	}
}

func checkEvidencePath(c checker, key string, path *string) {
	var err error
	if *path, err = EvidencePath(*path); err != nil {
		c.fail(key, "%v", err)
	} else if c.has(key) && *path == "" {
		c.fail(key, "is empty; write a path, or remove the key")
	}
}

// EvidencePath expands ~ in the path of an expected file, and refuses a misspelt {date}.
func EvidencePath(path string) (string, error) {
	if rest := strings.ReplaceAll(path, "{date}", ""); strings.Contains(rest, "{") && strings.Contains(rest, "}") {
		return "", fmt.Errorf("%q has an unknown placeholder; the only one is {date}", path)
	}
	return ExpandHome(path)
}

// CheckGlob refuses an expect.file that is no pattern of file names.
func CheckGlob(pattern string) error {
	if strings.Contains(pattern, "**") {
		return fmt.Errorf("%q has **, but a wildcard does not cross folders; write one * for each folder", pattern)
	}
	if _, err := path.Match(pattern, ""); err != nil {
		return fmt.Errorf(`%q has a [ or a \ that is not finished; close it, or write \[ for a bracket in the name`, pattern)
	}
	return nil
}

// CheckGrows refuses an expect.grows that is meant as a glob.
func CheckGrows(path string) error {
	if strings.Contains(path, "*") {
		return fmt.Errorf("%q has a *, but it must be one file; write its name, with {date} if need be", path)
	}
	return nil
}

// CheckContains refuses an expect.contains that is no regular expression, or that no text could fail.
func CheckContains(expr string) error {
	re, err := regexp.Compile(expr)
	switch {
	case err != nil:
		return fmt.Errorf("is not a regular expression: %w", err)
	case re.MatchString(""):
		return errors.New("matches even empty text, and so proves nothing; write what good work contains")
	}
	return nil
}
