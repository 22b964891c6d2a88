// Package index reads the list of points that a sweep leaves in its folder.
package index

import (
	"encoding/json"
	"fmt"
	"path/filepath"

	"github.com/heddle-gpu/heddle/internal/textfile"
)

// File names the index in a sweep's folder. A folder of heddle sim has none.
const File = "sweep.json"

// Format is the version of the index. It changes when a field goes away or changes its meaning.
const Format = 1

const maxKiB = 128 << 10

// Index is a sweep's points, in the order of results.csv.
type Index struct {
	Format  int    `json:"format"`
	Version string `json:"heddle_version"`
	// Keys are what differs between the points of a workload, in the order given: keys of the model, and "gpu".
	Keys   []string `json:"keys"`
	Points []Point  `json:"points"`
}

// State says how far a point has come.
type State string

// The states.
const (
	Pending State = "pending"
	Done    State = "done"
	Failed  State = "failed"
)

// Point is one workload on one GPU.
type Point struct {
	Number   int    `json:"point"` // from 1
	Workload string `json:"workload"`
	// Values has one for each of Keys, as the user spelled it: "40", "3MiB" or "lrr".
	Values []string `json:"values"`
	State  State    `json:"state"`
	Cause  string   `json:"cause,omitempty"` // of a failure
	// Folder is where a point that is done has what heddle sim writes, relative to the sweep's folder.
	Folder string `json:"folder"`
}

// Read returns the index of the sweep in a folder. The error is fs.ErrNotExist if the folder holds no sweep.
func Read(folder string) (*Index, error) {
	path := filepath.Join(folder, File)
	text, err := textfile.Read(path, maxKiB)
	if err != nil {
		return nil, err
	}
	var x Index
	err = json.Unmarshal(text, &x)
	switch {
	case x.Format > Format:
		return nil, fmt.Errorf("%s has format %d, and this Heddle reads up to %d: use a newer one", path, x.Format, Format)
	case err != nil:
		return nil, fmt.Errorf("%s is damaged: %w", path, err)
	case x.Format < 1:
		return nil, fmt.Errorf("%s is not the index of a sweep", path)
	}
	for _, p := range x.Points {
		if len(p.Values) != len(x.Keys) || !filepath.IsLocal(p.Folder) {
			return nil, fmt.Errorf("%s is damaged at point %d", path, p.Number)
		}
	}
	return &x, nil
}
