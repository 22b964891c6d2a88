package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/heddle-gpu/heddle/internal/gpu"
)

// addCompletions tells the shells what the flags that several commands share may be.
func addCompletions(root *cobra.Command) {
	for _, cmd := range root.Commands() {
		// These fail only for a command that lacks the flag.
		_ = cmd.RegisterFlagCompletionFunc("gpu", completeGPU)
		_ = cmd.RegisterFlagCompletionFunc("engine", cobra.FixedCompletions([]string{"auto", "native", "interp"}, cobra.ShellCompDirectiveNoFileComp))
	}
}

// completeGPU offers the built-in models. Where none fits, the shell offers files.
func completeGPU(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	var names []string
	for _, name := range gpu.Names() {
		if strings.HasPrefix(name, typed) {
			names = append(names, name)
		}
	}
	return names, cobra.ShellCompDirectiveDefault
}
