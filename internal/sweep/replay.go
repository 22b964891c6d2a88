package sweep

import "context"

func (r *runner) replay(context.Context, point, []string) (*run, error) { return nil, nil }
