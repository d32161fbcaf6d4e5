package profiles

// OffCPU is the sample type for the time in which threads were blocked or waited for a CPU.
const OffCPU = "off-cpu"

// The string labels of OffCPU, and their values.
const (
	LabelState        = "state"
	Blocked, Runnable = "blocked", "runnable"

	// LabelActivity is Idle for a thread that was blocked for more than IdlePercent of its time.
	LabelActivity = "activity"
	Active, Idle  = "active", "idle"
	IdlePercent   = 99
)
