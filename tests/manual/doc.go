// Package manual tests the Markdown pages: make test follows their links, and make test-docs runs their commands.
//
// Every sh block is run. A page's blocks run in order in one bash -e, in a fresh folder that looks like the checkout's
// root. heddle and nvcc are on PATH, and app.cu and ./app are examples/saxpy.cu. Words after a block's language change that:
//
//	exit=1       the block must end with this status; the variables that it sets do not last
//	needs=slurm  it runs only under make test-docs NEEDS=slurm
//	untested     it is not run, because it needs root, the network or minutes
//	file=NAME    the block, in any language, is saved under this name
//	output       each line must be in the output of the sh block before; spacing is ignored, and … is any text
package manual
