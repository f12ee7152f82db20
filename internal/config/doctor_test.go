package config

import (
	"testing"

	"github.com/clawsup/clawsup/internal/doctor/finding"
)

func TestSilenceIsForOneCodeAndSubject(t *testing.T) {
	d := parse(t, "[[doctor.silence]]\nsubject = 'backup'\ncodes = ['throttled']\n"+
		"[[doctor.silence]]\nsubject = '*'\ncodes = ['linger_off']").Doctor
	for subject, want := range map[string]bool{
		"backup": true, "backup.service": true, "backup.plist": true, "backup.old": false, "backups.service": false,
	} {
		if d.Silenced(finding.Throttled, subject) != want || d.Silenced(finding.KillMode, subject) ||
			!d.Silenced(finding.LingerOff, "a/"+subject) {
			t.Errorf("wrong answer for %q", subject)
		}
	}
	refuses(t, "[[doctor.silence]]\nsubject = 'a'\ncodes = ['trottled']", "line 3", "throttled")
	refuses(t, "[[doctor.silence]]\nsubject = '['\ncodes = ['throttled']", "line 2", "subject")
	refuses(t, "[[doctor.silence]]\nsubject = 'a'", "must list")
}
