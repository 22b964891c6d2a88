package gpgpusim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/heddle-gpu/heddle/internal/gpu"
)

// alreadySo holds options, each with the one value that asks for what Heddle does anyway.
var alreadySo = map[string]string{
	"gpgpu_ptx_sim_mode": "0", "gpgpu_ptx_instruction_classification": "0", "gpgpu_ptx_convert_to_ptxplus": "0",
	"gpgpu_ptx_save_converted_ptxplus": "0", "gpgpu_stack_size_limit": "1024", "gpgpu_heap_size_limit": "8388608",
	"gpgpu_max_insn": "0", "gpgpu_max_cta": "0", "gpgpu_max_completed_cta": "0", "gpgpu_TB_launch_latency": "0",
	"gpgpu_simd_model": "1", "gpgpu_sub_core_model": "1", "gpgpu_max_insn_issue_per_warp": "1",
	"gpgpu_enable_specialized_operand_collector": "0", "gpgpu_tensor_core_avail": "1", "gpgpu_flush_l1_cache": "1",
	"gpgpu_shmem_limited_broadcast": "0", "gpgpu_shmem_warp_parts": "1", "gpgpu_cache:dl2_texture_only": "0",
	"network_mode": "2", "icnt_subnets": "2", "dram_dual_bus_interface": "1", "enable_ptx_file_line_stats": "1",
	"visualizer_enabled": "0", "trace_enabled": "0", "power_simulation_enabled": "0",
}

// The options whose number is the value of a key, and those that switch a key.
var (
	numberKeys = [][2]string{
		{"gpgpu_compute_capability_major", "compute.major"}, {"gpgpu_compute_capability_minor", "compute.minor"},
		{"gpgpu_max_concurrent_kernel", "launch.concurrent_kernels"}, {"gpgpu_shader_cta", "sm.max_blocks"},
		{"gpgpu_shader_registers", "sm.registers"}, {"gpgpu_registers_per_block", "block.max_registers"},
		{"gpgpu_num_sched_per_core", "sm.partitions"}, {"gpgpu_reg_file_port_throughput", "issue.bank_ports"},
		{"gpgpu_smem_latency", "shared.latency"}, {"gpgpu_shmem_num_banks", "shared.banks"},
		{"gpgpu_shmem_per_block", "block.shared"}, {"gpgpu_l1_latency", "l1.latency"}, {"gpgpu_l1_banks", "l1.tags_per_cycle"},
		{"ptx_opcode_latency_sfu", "pipeline.sfu.latency"}, {"icnt_in_buffer_limit", "crossbar.queue"},
	}
	switchKeys = [][2]string{
		{"gpgpu_gmem_skip_L1D", "l1.bypass"}, {"gpgpu_perf_sim_memcpy", "copy.fills_l2"},
		{"gpgpu_perfect_inst_const_cache", "instruction_cache.perfect"}, {"gpgpu_flush_l2_cache", "launch.flush_l2"},
	}
)

func (c *importer) translate(m *gpu.Model) {
	for _, pair := range numberKeys {
		if n := c.number(pair[0], -1); n >= 0 {
			c.set(pair[1], n)
		}
	}
	for _, pair := range switchKeys {
		if n := c.number(pair[0], -1); n >= 0 {
			c.set(pair[1], n != 0)
		}
	}
	clocks := c.numbers("gpgpu_clock_domains", ":", 4)
	if clocks == nil {
		clocks = []int{m.SM.ClockMHz, m.Crossbar.ClockMHz, m.L2.ClockMHz, m.Memory.ClockMHz}
	}
	for i, key := range []string{"sm", "crossbar", "l2", "memory"} {
		c.set(key+".clock_mhz", clocks[i])
		clocks[i] = max(clocks[i], 1)
	}
	if cycles := c.number("gpgpu_kernel_launch_latency", -1); cycles >= 0 {
		c.set("launch.latency_ns", 0)
		c.set("launch.setup_ns", (cycles*1000+clocks[0]-1)/clocks[0])
	}
	c.core(m)
	c.pipelines(m)
	c.l1(m)
	c.l2(m, clocks)
	c.dram(m, clocks)
}

func (c *importer) core(m *gpu.Model) {
	c.set("sm.count", c.number("gpgpu_n_clusters", m.SM.Count)*c.number("gpgpu_n_cores_per_cluster", 1))
	if c.number("gpgpu_n_cores_per_cluster", 1) > 1 {
		c.except("gpgpu_n_cores_per_cluster", "each SM gets a crossbar port of its own")
	}
	if shape := c.numbers("gpgpu_shader_core_pipeline", ":", 2); shape != nil {
		if c.set("sm.max_threads", shape[0]); shape[1] != 32 {
			c.except("gpgpu_shader_core_pipeline", "a warp has 32 threads")
		}
	}
	partitions := max(c.number("gpgpu_num_sched_per_core", m.SM.Partitions), 1)
	for name, key := range map[string]string{"gpgpu_num_reg_banks": "register_banks", "gpgpu_operand_collector_num_units_gen": "collectors"} {
		if n := c.number(name, -1); n >= 0 {
			c.set("issue."+key, min(max(n/partitions, 1), 16))
		}
	}
	scheduler, given := c.text("gpgpu_scheduler")
	switch parts := strings.Split(scheduler, ":"); {
	case !given:
	case scheduler == "lrr" || scheduler == "gto":
		c.set("issue.scheduler", scheduler)
	case parts[0] == "two_level_active" && len(parts) > 1:
		c.set("issue.scheduler", "two_level")
		c.set("issue.active_warps", c.parseNumber("gpgpu_scheduler", parts[1]))
		c.except("gpgpu_scheduler", "the inner policy is round-robin, and the outer one oldest first")
	default:
		c.except("gpgpu_scheduler", "there is no such scheduler, so it is "+m.Issue.Scheduler)
	}
}

func (c *importer) pipelines(m *gpu.Model) {
	partitions := c.number("gpgpu_num_sched_per_core", m.SM.Partitions)
	// Fewer units than partitions show as a longer interval.
	interval := func(units string, cycles int) int {
		if n := c.number(units, partitions); n > 0 {
			return max(cycles*partitions/n, 1)
		}
		c.except(units, "every pipeline exists")
		return cycles
	}
	for _, p := range [][3]string{{"int", "int", "int"}, {"fp", "sp", "fp32"}, {"dp", "dp", "fp64"}} {
		for kind, key := range map[string]string{"latency": "latency", "initiation": "interval"} {
			name := "ptx_opcode_" + kind + "_" + p[0]
			list := c.numbers(name, ",", 1)
			if list == nil {
				continue
			}
			if slices.Min(list) != slices.Max(list) {
				c.except(name, "the first number serves the whole pipeline, and division is a sequence of instructions")
			}
			if key == "interval" {
				list[0] = interval("gpgpu_num_"+p[1]+"_units", list[0])
			}
			c.set("pipeline."+p[2]+"."+key, list[0])
		}
	}
	if n := c.number("ptx_opcode_initiation_sfu", 0); n > 0 {
		c.set("pipeline.sfu.interval", interval("gpgpu_num_sfu_units", n))
	}
	const wmmaFMAs = 16 * 16 * 16
	if n := c.number("ptx_opcode_initiation_tensor", 0); n > 0 {
		c.set("pipeline.tensor.fma_per_cycle", max(wmmaFMAs/interval("gpgpu_num_tensor_core_units", n), 1))
		c.set("pipeline.tensor.latency", max(c.number("ptx_opcode_latency_tesnor", n)-n, 1))
	}
}

// cacheShape is the parts of a cache string that have a key.
type cacheShape struct {
	size, ways, mshrs, port int
	replacement             string
	write, writeAllocate    string
}

// cache reads a cache string, and says which parts of it are not honoured.
func (c *importer) cache(name string) (s cacheShape, ok bool) {
	text, given := c.text(name)
	if !given || text == "none" {
		return s, false
	}
	var groups [][]string
	for group := range strings.SplitSeq(text, ",") {
		groups = append(groups, strings.Split(group, ":"))
	}
	if len(groups) < 4 || len(groups[0]) != 4 || len(groups[1]) < 4 || len(groups[2]) != 3 {
		c.bad(name, "none, or a string such as S:32:128:24,L:B:m:L:P,A:192:4,32:0,32")
		return s, false
	}
	number := func(text string) int { return c.parseNumber(name, text) }
	line := number(groups[0][2])
	s = cacheShape{
		ways: number(groups[0][3]), mshrs: number(groups[2][1]), port: line,
		replacement: map[bool]string{true: "fifo", false: "lru"}[groups[1][0] == "F"], write: groups[1][1], writeAllocate: groups[1][3],
	}
	if s.size = number(groups[0][1]) * line * s.ways; len(groups) > 4 && number(groups[4][0]) > 0 {
		s.port = number(groups[4][0])
	}
	if groups[0][0] != "S" || line != gpu.LineSize {
		c.except(name, "lines are four sectors of 32 bytes")
	}
	c.except(name, "lines are allocated on a miss, the index is hashed, and there is no limit on merges or a miss queue")
	return s, true
}

func (c *importer) setCache(section string, s cacheShape) {
	c.set(section+".ways", s.ways)
	c.set(section+".mshrs", s.mshrs)
	c.set(section+".replacement", s.replacement)
}

func (c *importer) l1(m *gpu.Model) {
	shared := c.number("gpgpu_shmem_size", int(m.SharedPerSM()))
	size, carveouts := int(m.L1.Size), []int{shared}
	data, cached := c.cache("gpgpu_cache:dl1")
	if cached {
		c.setCache("l1", data)
		c.set("l1.write_allocate", data.writeAllocate != "N")
		if size = data.size + shared; data.write == "B" || data.write == "E" {
			c.except("gpgpu_cache:dl1", "global stores are written through")
		}
	} else if _, none := c.text("gpgpu_cache:dl1"); none {
		c.set("l1.bypass", true)
	}
	if c.number("gpgpu_adaptive_cache_config", 0) != 0 {
		size = c.number("gpgpu_unified_l1d_size", size>>10) << 10
		for _, kilobytes := range c.numbers("gpgpu_shmem_option", ",", 1) {
			carveouts = append(carveouts, min(kilobytes<<10, shared))
		}
	}
	if cached || c.options["gpgpu_shmem_size"] != nil {
		slices.Sort(carveouts)
		c.set("sm.shared_sizes", strings.ReplaceAll(fmt.Sprint(slices.Compact(carveouts)), " ", ","))
		c.set("block.shared_opt_in", max(shared-int(m.Block.SharedReserved), 0))
		if cached && size > shared {
			c.set("l1.ways", max(min(data.ways, (size-shared)/gpu.LineSize), 1))
		}
		c.set("l1.size", max(size, shared+gpu.LineSize))
	}
	for name, section := range map[string]string{"gpgpu_cache:il1": "instruction_cache", "gpgpu_const_cache:l1": "constant_cache"} {
		if s, ok := c.cache(name); ok {
			c.set(section+".size", s.size)
			c.set(section+".ways", max(min(s.ways, s.size/gpu.LineSize), 1))
		}
	}
	c.except("gpgpu_tex_cache:l1", "textures go through the L1")
}

// channels gives the built-in model's to a file for Balar, which has none because SST is its memory.
func (c *importer) channels(m *gpu.Model) int {
	return cmp.Or(c.number("gpgpu_n_mem", 0), m.DRAM.Channels)
}

func (c *importer) l2(m *gpu.Model, clocks []int) {
	channels := c.channels(m)
	slices := channels * c.number("gpgpu_n_sub_partition_per_mchannel", max(m.L2.Slices/m.DRAM.Channels, 1))
	if c.set("dram.channels", channels); c.number("gpgpu_n_mem", 1) == 0 {
		c.except("gpgpu_n_mem", fmt.Sprintf("there are %d channels wherever SST is not the memory", channels))
	}
	c.set("l2.slices", slices)
	if s, ok := c.cache("gpgpu_cache:dl2"); ok {
		c.setCache("l2", s)
		c.set("l2.size", s.size*slices)
		if c.set("l2.bytes_per_cycle", s.port); s.write != "B" || s.writeAllocate != "L" {
			c.except("gpgpu_cache:dl2", "the L2 writes back, and fetches a written line when it is first read")
		}
	} else {
		c.except("gpgpu_cache:dl2", "there is always an L2")
	}
	if indexing := c.number("gpgpu_memory_partition_indexing", -1); indexing >= 0 {
		if c.set("l2.hash", indexing != 0); indexing != 0 {
			c.except("gpgpu_memory_partition_indexing", "the hash is Heddle's own")
		}
	}
	if trip := c.number("gpgpu_l2_rop_latency", 0); trip > 0 { // SM cycles, shared here among the two crossings and the L2
		crossing := trip * 2 / 5
		c.set("crossbar.latency", max(crossing*clocks[1]/clocks[0], 1))
		c.set("l2.latency", max((trip-2*crossing)*clocks[2]/clocks[0], 1))
	}
	const flitHeader = 8
	if flit := c.number("icnt_flit_size", 0); flit > 0 {
		c.set("crossbar.bytes_per_cycle", max(flit-flitHeader, gpu.SectorSize))
	}
}

// dramTimings lists the fields of gpgpu_dram_timing_opt in their order, each with its key.
var dramTimings = [][2]string{
	{"nbk", "banks"}, {"CCD", ""}, {"RRD", "t_rrd"}, {"RCD", "t_rcd"}, {"RAS", "t_ras"}, {"RP", "t_rp"}, {"RC", "t_rc"},
	{"CL", "t_cl"}, {"WL", "t_wl"}, {"CDLR", "t_wtr"}, {"WR", "t_wr"}, {"nbkgrp", "bank_groups"}, {"CCDL", "t_ccdl"}, {"RTPL", "t_rtp"},
}

func (c *importer) dram(m *gpu.Model, clocks []int) {
	if width := c.number("gpgpu_dram_buswidth", 0); width > 0 { // memory.bus_bits is for two transfers a cycle
		c.set("memory.bus_bits", c.channels(m)*c.number("gpgpu_n_mem_per_ctrlr", 1)*
			width*8*c.number("dram_data_command_freq_ratio", 2)/2)
		if width*c.number("gpgpu_n_mem_per_ctrlr", 1)*c.number("gpgpu_dram_burst_length", gpu.SectorSize/width) != gpu.SectorSize {
			c.except("gpgpu_dram_burst_length", "a burst is one sector")
		}
	}
	if latency := c.number("dram_latency", 0); latency > 0 {
		c.set("dram.latency", max(latency*clocks[3]/clocks[0], 1))
	}
	if scheduler := c.number("gpgpu_dram_scheduler", -1); scheduler >= 0 {
		c.set("dram.scheduler", [...]string{"fcfs", "frfcfs"}[min(scheduler, 1)])
	}
	if depth := c.number("gpgpu_frfcfs_dram_sched_queue_size", -1); depth >= 0 {
		c.set("dram.queue", [...]int{4096, depth}[min(depth, 1)]) // 0 is no limit
	}
	if mapping, ok := c.text("gpgpu_mem_addr_mapping"); ok {
		var bit uint
		if _, err := fmt.Sscanf(mapping, "dramid@%d;", &bit); err == nil {
			c.set("dram.interleave", 1<<min(max(bit, 7), 20))
		}
		columns := strings.Count(strings.ToUpper(mapping), "C") + strings.Count(strings.ToUpper(mapping), "S")
		c.set("dram.row_size", 1<<min(max(columns, 7), 20))
		c.except("gpgpu_mem_addr_mapping", "only the interleave of the channels and the size of a row are taken")
	}
	const name = "gpgpu_dram_timing_opt"
	text, ok := c.text(name)
	if !ok {
		return
	}
	c.set("dram.bank_groups", 1)
	c.set("dram.t_ccdl", 1)
	c.set("dram.t_rfc", 0) // GPGPU-Sim has no refresh
	for i, field := range strings.Split(strings.TrimSuffix(text, ":"), ":") {
		label, value, labelled := strings.Cut(field, "=")
		if labelled {
			i = slices.IndexFunc(dramTimings, func(t [2]string) bool { return t[0] == label })
		} else {
			value = label
		}
		switch n := c.parseNumber(name, value); {
		case i < 0 || i >= len(dramTimings):
			c.except(name, field+" is unknown")
		case dramTimings[i][1] != "":
			c.set("dram."+dramTimings[i][1], max(n, 1))
		case n > 1:
			c.except(name, "CCD is the length of a burst")
		}
	}
}
