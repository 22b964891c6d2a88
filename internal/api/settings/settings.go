// Package settings carries the options of the heddle command to the processes that it starts, in their environment.
package settings

import (
	"fmt"
	"strconv"
	"time"

	"github.com/heddle-gpu/heddle/internal/device"
)

// The variables.
const (
	EngineVariable   = "HEDDLE_ENGINE"
	GPUVariable      = "HEDDLE_GPU"
	DevicesVariable  = "HEDDLE_DEVICES"
	VerboseVariable  = "HEDDLE_VERBOSE"
	SimVariable      = "HEDDLE_SIM"      // the folder of the simulation that is running
	CheckVariable    = "HEDDLE_CHECK"    // the folder for the findings of the check that is running
	DeadlineVariable = "HEDDLE_DEADLINE" // in nanoseconds since 1970
	RecordVariable   = "HEDDLE_RECORD"   // the socket of the recording that is being made
	ConnectVariable  = "HEDDLE_CONNECT"  // the socket of a server
)

// Settings is what a process was asked to do.
type Settings struct {
	Engine          device.Engine
	GPU             string // empty for the default
	Devices         int
	Verbose         bool
	Sim             string    // empty unless time is simulated
	Check           string    // empty unless the program is checked
	Record, Connect string    // sockets, or empty
	Deadline        time.Time // zero without one
}

// Read returns the settings in an environment.
func Read(lookup func(name string) (string, bool)) (Settings, error) {
	get := func(name, otherwise string) string {
		if value, _ := lookup(name); value != "" {
			return value
		}
		return otherwise
	}
	s := Settings{GPU: get(GPUVariable, ""), Sim: get(SimVariable, ""), Check: get(CheckVariable, "")}
	s.Record, s.Connect = get(RecordVariable, ""), get(ConnectVariable, "")
	var err error
	if s.Engine, err = device.ParseEngine(get(EngineVariable, "")); err != nil {
		return s, err
	}
	devices := get(DevicesVariable, "1")
	if s.Devices, err = strconv.Atoi(devices); err != nil || s.Devices < 1 || s.Devices > device.MaxDevices {
		return s, fmt.Errorf("the number of devices must be from 1 to %d, not %s", device.MaxDevices, devices)
	}
	if s.Verbose, err = strconv.ParseBool(get(VerboseVariable, "false")); err != nil {
		return s, fmt.Errorf("%s must be true or false", VerboseVariable)
	}
	if deadline := get(DeadlineVariable, ""); deadline != "" {
		nanoseconds, err := strconv.ParseInt(deadline, 10, 64)
		if err != nil {
			return s, fmt.Errorf("%s must be a time in nanoseconds", DeadlineVariable)
		}
		s.Deadline = time.Unix(0, nanoseconds)
	}
	return s, nil
}
