package evidence

// activity is what the kernel saw happen to a file during a run. The zero value knows nothing.
type activity struct {
	// written says that it was replaced, or emptied and filled.
	written bool
	// consumed says that it was written, and then moved away, or read and removed.
	consumed bool
	// complete says that nothing else can have happened unseen.
	complete bool
}
