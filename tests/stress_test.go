package tests

import (
	"fmt"
	"strings"
	"testing"
)

// Each case of stress.cu checks its own results. The long form compares what they cost.
func TestManyOfEachObject(t *testing.T) {
	t.Parallel()
	program := static12.program(t, "stress.cu")
	for c := range strings.FieldsSeq(heddle(t, program).passes().stdout) {
		t.Run(c, func(t *testing.T) { heddle(t, "env", fmt.Sprint("COUNT=", 1600), program, c).passes() })
	}
}
