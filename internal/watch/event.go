package watch

import (
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

// observation is all that the watch knows of one moment.
type observation struct {
	record.Observation
	at time.Time
	// main is the gateway's process, if that is positively identified, and age is how long it has run.
	main       record.Process
	age        time.Duration
	configHash string

	// interrupted means that the machine slept, its clock was stepped or clawsup stalled since the last observation.
	interrupted                  bool
	paused, restarting, updating bool
	// managerSilent means that the service manager did not answer, and unmanaged that there is none to start the gateway.
	managerSilent, unmanaged bool
	// restartsInProcess means that the gateway can close its port and open it again without ending its process.
	restartsInProcess bool
	// These say that there is a config to go back to, for a gateway that does not come up and for one that dies after it has.
	canUndoFailedStart, canUndoCrash bool
}

// event is what an observation comes down to.
type event int

const (
	sawPause     event = iota
	sawRestart         // a restart or a recovery has the gateway
	sawReady           // it serves
	sawDegraded        // it serves, but not on every channel
	sawStarting        // it says so
	sawDraining        // it or its manager says so
	sawNoAnswer        // it may have a process, but gives no good answer
	sawWaiting         // no process, and its manager will start one
	sawFailed          // no process, and nobody will start one
	sawStopped         // its owner stopped it
	sawUpdate          // it is out of service while OpenClaw is being updated
	sawAbandoned       // an update stopped it, and has ended without starting it
	sawPortTaken       // something else has its port
	sawOrphan          // a former gateway has its port
	eventCount
)

func (m machine) classify(o observation) event {
	answer, phase := o.Health.Answer, o.Service.Phase
	switch {
	case o.paused:
		return sawPause
	case o.restarting:
		return sawRestart
	case o.ForeignListener != "" && phase == record.ServiceStopped:
		return sawStopped
	case o.ForeignListener != "" && o.Listener.Is(m.lastListener) && answer == record.AnswerDraining:
		return sawDraining
	case o.ForeignListener != "" && o.Listener.Is(m.lastListener) && phase != record.ServiceStopping:
		return sawOrphan
	case phase == record.ServiceStopping, o.ForeignListener == "" && answer == record.AnswerDraining:
		return sawDraining
	case o.ForeignListener != "":
		return sawPortTaken
	case answer == record.AnswerReady:
		return sawReady
	case answer == record.AnswerDegraded:
		return sawDegraded
	case answer == record.AnswerStarting:
		return sawStarting
	case phase == record.ServiceStopped && m.stoppedByUpdate && !o.updating:
		return sawAbandoned
	case phase == record.ServiceStopped && !m.stoppedByUpdate:
		return sawStopped
	case o.updating:
		return sawUpdate
	case phase == record.ServiceWaiting:
		return sawWaiting
	case phase == record.ServiceFailed:
		return sawFailed
	}
	return sawNoAnswer
}
