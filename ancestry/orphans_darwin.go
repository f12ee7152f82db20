package ancestry

// macOS gives every orphan to launchd, so there are none to adopt or reap.

func adoptOrphans() {}

func reapOrphans(...int) {}
