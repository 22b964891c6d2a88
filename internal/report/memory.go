package report

import (
	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/timing/analysis"
	"github.com/heddle-gpu/heddle/internal/timing/stats"
)

// memoryStage is a level of the memory hierarchy, and its link to the next.
type memoryStage struct {
	Name  string
	Class string
	Lines []string
	Flows []flow
}

// flow is the traffic one way on a link.
type flow struct {
	Direction    string // in, towards the SMs; out; or both
	Amount, Rate string
	Load         float64
	Class        string
}

func memoryStages(k *analysis.Sum) []memoryStage {
	c, m := &k.Counters, k.Model
	shares := analysis.Utilization(m, k.Running(), c)
	moved := func(direction string, bytes int64, peak float64) flow {
		load := min(k.PerSecond(bytes)/peak, 1)
		return flow{Direction: direction, Amount: analysis.Bytes(float64(bytes)), Rate: analysis.Bandwidth(k.PerSecond(bytes)), Load: load, Class: heat(load)}
	}
	hits := func(what string, hit, all int64) string {
		if all == 0 {
			return "not read"
		}
		return analysis.Percent(stats.Ratio(hit, all)) + " " + what
	}
	loadOf := func(key string) string { return analysis.Percent(min(shares[key], 1)) + " of peak" }
	sharedLoad := min(stats.Ratio(c[stats.SharedCycles], k.Running()*int64(m.SM.Count)), 1)
	l1Peak := float64(m.SM.Count*m.L1.BytesPerCycle) / analysis.Seconds(m, 1)
	reads, dram := c[stats.L1ReadSectors]+c[stats.TextureSectors], float64(m.DRAMBytesPerSecond())
	l1 := []string{
		analysis.Capacity(int(m.L1.Size)-k.Longest.Resources.Carveout) + " per SM",
		hits("read hits", c[stats.L1ReadHits]+c[stats.TextureHits], reads),
	}
	if past := c[stats.GlobalSectors] - reads - c[stats.L1WriteSectors]; past > 0 {
		l1 = append(l1, analysis.Bytes(float64(past*gpu.SectorSize))+" bypass it")
	}
	return []memoryStage{
		{"Shared", heat(sharedLoad), []string{analysis.Capacity(k.Longest.Resources.Carveout) + " per SM", analysis.Plural(c[stats.SharedBankConflicts], "conflict")}, []flow{{
			Direction: "both", Amount: analysis.Plural(c[stats.SharedRequests], "request"), Rate: analysis.Plural(c[stats.SharedCycles], "cycle"),
			Load: sharedLoad, Class: heat(sharedLoad),
		}}},
		{analysis.Plural(int64(m.SM.Count), "SM"), "cool", []string{
			analysis.Plural(c[stats.GlobalRequests], "request"), analysis.Number(stats.Ratio(c[stats.GlobalSectors], c[stats.GlobalRequests])) + " sectors each",
		}, []flow{moved("in", reads*gpu.SectorSize, l1Peak), moved("out", c[stats.L1WriteSectors]*gpu.SectorSize, l1Peak)}},
		{"L1", heat(stats.Ratio(c[stats.L1Cycles], k.Running()*int64(m.SM.Count))), l1, []flow{moved("in", c[stats.CrossbarBytesToSM], analysis.CrossbarPeak(m)), moved("out", c[stats.CrossbarBytesToL2], analysis.CrossbarPeak(m))}},
		{"L2", heat(shares["l2"]), []string{analysis.Capacity(int(m.L2.Size)), hits("read hits", c[stats.L2ReadHits], c[stats.L2ReadSectors]), loadOf("l2")},
			[]flow{moved("in", c[stats.DRAMReadBytes], dram), moved("out", c[stats.DRAMWriteBytes], dram)}},
		{"DRAM", heat(max(shares["dram"], shares["dram_rows"])), []string{analysis.Bandwidth(dram), hits("row hits", c[stats.DRAMRowHits], c[stats.DRAMAccesses]), loadOf("dram")}, nil},
	}
}
