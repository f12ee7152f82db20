package unitfile

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"howett.net/plist"
)

const wrapped = `<?xml version="1.0" encoding="UTF-8"?>
<!-- run it with --port -->
<plist version="1.0"><dict>
<key>Label</key><string>早报</string>
<key>ProgramArguments</key><array>
<string>/bin/sh</string><string>/a-env-wrapper.sh</string><string>/a.env</string><string>node</string>
<string><![CDATA[<!-- & -->]]></string>
</array>
<key>EnvironmentVariables</key><dict><key>A</key><string>plist</string><key>N</key><integer>1</integer></dict>
<key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
</dict></plist>`

func TestADamagedBinaryPlistIsAnErrorAndNoCrash(t *testing.T) {
	whole := binaryPlist(t)
	if err := new(Plist).decode([]byte(whole)); err != nil {
		t.Fatal(err)
	}
	refused := 0
	for at := range len(whole) {
		for _, value := range []byte{0, 0x0f, 0x13, 0x4f, 0x6f, 0x7f, 0xaf, 0xdf, 0xff} {
			damaged := []byte(whole)
			damaged[at] = value
			if new(Plist).decode(damaged) != nil {
				refused++
			}
		}
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
}

func binaryPlist(t testing.TB) string {
	var tree any
	_, err := plist.Unmarshal(plainXML([]byte(wrapped)), &tree)
	must(t, err)
	data, err := plist.Marshal(tree, plist.BinaryFormat)
	must(t, err)
	return string(data)
}

func TestEveryFormOfAPlistReadsTheSame(t *testing.T) {
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(wrapped)
	must(t, err)
	const env = "LOCAL=my\\ bin\nexport PATH=\"/$LOCAL:${UNSET:-/bin}\"\nA='it'\\''s'\n"
	for _, text := range []string{wrapped, "\ufeff" + strings.ReplaceAll(wrapped, "\n", "\r\n"), wide, binaryPlist(t)} {
		m := machine(t, map[string]string{"/a.plist": text, "/my bin/node": "", "/a.env": env})
		p, err := m.ReadPlist("/a.plist")
		must(t, err)
		launch, err := p.Launch()
		must(t, err)
		same(t, launch.Argv, "/my bin/node", "<!-- & -->")
		same(t, launch.Env, "A=it's", "HOME=/home/owner", "PATH=/my bin:/bin")
		if p.Label != "早报" || p.KeepAlive != (KeepAlive{AfterFailure: true}) {
			t.Errorf("read as %+v", p)
		}
	}
}

func TestAnEnvironmentFileThatNeedsAShellIsRefusedUnquoted(t *testing.T) {
	for _, line := range []string{"export A=$(cat hunter2)", ". /hunter2", "A='hunter2", "A+=hunter2"} {
		err := environment{}.source("/a.env", []byte("\n"+line))
		if err == nil || !strings.HasPrefix(err.Error(), "/a.env:2:") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave %v", line, err)
		}
	}
}

const printed = `gui/501/a = {
	state = spawn scheduled
	arguments = {
		/bin/a
		b = c
	}
	default environment = {
		PATH => /usr/bin
	}
	environment = {
		A => b => c
	}
	runs = 29
	last exit code = 78: EX_CONFIG
	resource coalition = {
		state = active
		pid = 9
	}
	spawn type = daemon (3)
	job state = spawn failed
	properties = keepalive | runatload
}
`

func TestPrintIsReadAtItsTopLevelOnly(t *testing.T) {
	job, err := ParseLaunchctlPrint(printed)
	must(t, err)
	numbers := fmt.Sprint(job.PID, job.Runs, *job.LastExit, job.SpawnFailed, job.KeepAlive)
	same(t, []string{job.State, job.SpawnType, numbers}, "spawn scheduled", "daemon", "0 29 78 true true")
	same(t, append(job.Arguments, job.Env...), "/bin/a", "b = c", "A=b => c")

	job, err = ParseLaunchctlPrint("a = {\n\tstate = running\n\tpid = 4242\n\tlast exit code = (never exited)\n}")
	if err != nil || job.PID != 4242 || job.LastExit != nil {
		t.Errorf("a running job reads as %+v, %v", job, err)
	}
	const notLoaded = "Bad request.\nCould not find service \"a\" in domain for user gui: 501\n"
	if _, err := ParseLaunchctlPrint(notLoaded); !errors.Is(err, ErrNotLoaded) {
		t.Errorf("an unloaded job gave %v", err)
	}
	_, err = ParseLaunchctlPrint("Could not print domain: 125: Domain does not support specified action")
	if err == nil || errors.Is(err, ErrNotLoaded) {
		t.Errorf("an answer that tells nothing gave %v", err)
	}
}

func FuzzPlist(f *testing.F) {
	for _, seed := range []string{wrapped, binaryPlist(f), `{Label=a;Program=b;KeepAlive={};}`, "<!--", "<?>", "bplist00"} {
		f.Add([]byte(seed))
	}
	m := machine(f, nil)
	f.Fuzz(func(t *testing.T, data []byte) {
		if p := (&Plist{manager: m}); p.decode(data) == nil {
			if launch, err := p.Launch(); err == nil && len(launch.Argv) == 0 {
				t.Error("it has no command")
			}
		}
	})
}

func FuzzShellEnvironment(f *testing.F) {
	f.Add("export A='a'\\''b' B=\"${A:-x}$C\"\nD=~/x\\\n\nexport D")
	f.Fuzz(func(t *testing.T, text string) {
		if err := (environment{}).source("f", []byte(text)); err != nil && !strings.HasPrefix(err.Error(), "f:") {
			t.Errorf("the error %q names no place", err)
		}
	})
}

func FuzzPrint(f *testing.F) {
	f.Add(printed)
	f.Fuzz(func(t *testing.T, output string) {
		if job, err := ParseLaunchctlPrint(output); err == nil && job.State == "" {
			t.Error("it has no state")
		}
	})
}
