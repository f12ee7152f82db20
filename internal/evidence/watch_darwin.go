package evidence

// watch sees nothing on macOS, whose time stamps are fine enough to tell a write from a touch.
type watch struct{}

func startWatch(string) *watch { return &watch{} }

func (*watch) seen() activity { return activity{} }

func (*watch) close() {}
