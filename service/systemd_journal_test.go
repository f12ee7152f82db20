package service

import "testing"

func TestCrashIsReadFromTheJournal(t *testing.T) {
	const started, exited = "Started front.service.\n", "front.service: Main process exited, "
	for log, want := range map[string]string{
		exited + "code=killed, status=9/KILL\nfront.service: Failed with result 'signal'.\n":       "killed by SIGKILL",
		exited + "code=exited, status=1/FAILURE\nfront.service: Failed with result 'exit-code'.\n": "exit 1",
		exited + "code=killed, status=9/KILL\nfront.service: Failed with result 'oom-kill'.\n":     "killed for lack of memory",
		"front.service: Failed with result 'watchdog'.\n":                                          "watchdog",

		"Stopping front.service...\nStopped front.service.\n":                                                                      "",
		"Stopping front.service...\n" + exited + "code=exited, status=1/FAILURE\nfront.service: Failed with result 'exit-code'.\n": "",
		"front.service: Deactivated successfully.\n":                                                                               "",
	} {
		if got := crashInLog(started + log); got != want {
			t.Errorf("got %q, want %q for\n%s", got, want, log)
		}
	}
}
