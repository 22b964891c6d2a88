package results

// Release lets other simulations use the folder, for a process that goes on after its results are written.
func (f *Folder) Release() error { return f.lock.Close() }
