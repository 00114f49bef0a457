#include "sdk/conformance/check.h"

const check_info check_table[CHECK_COUNT] = {
    [CHECK_LOAD] = {"ABI", "load", "The loader accepts the plugin."},
    [CHECK_EXPORTS] = {"ABI", "exports",
                       "It exports its entry point alone, and links to nothing of opdock's."},
    [CHECK_ENTRY] = {"ABI", "entry",
                     "The entry point has no side effects, serves a later minor version, and "
                     "declines another major one."},
    [CHECK_MANIFEST] = {"ABI", "manifest", "The manifest says what init registers."},
    [CHECK_STRUCTS] = {"ABI", "structs",
                       "It takes a host's larger structs, and reads nothing past smaller ones."},
    [CHECK_RELOAD] =
        {"ABI", "reload",
         "It can be loaded and unloaded again and again, and by two contexts at once."},
    [CHECK_SILENCE] = {"ABI", "silence", "It prints nothing."},
    [CHECK_BALANCE] = {"Lifecycle", "balance",
                       "Destroy frees what create made, and shutdown what init made."},
    [CHECK_LEAKS] = {"Lifecycle", "leaks", "Calls leave no memory or tensor behind."},
    [CHECK_ALLOCATIONS] = {"Lifecycle", "allocations",
                           "When any one allocation fails, it reports that and leaks nothing."},
    [CHECK_CRASH] = {"Lifecycle", "crash", "A call neither crashes nor ends the process."},
    [CHECK_TIME_LIMIT] = {"Lifecycle", "time-limit", "Every call returns."},
    [CHECK_FLOAT_MODE] = {"Lifecycle", "float-mode",
                          "It leaves the floating-point mode as it found it."},
    [CHECK_THREADS] = {"Lifecycle", "threads", "The threads that it starts end before it does."},
    [CHECK_BOUNDS] = {"Memory", "bounds", "It reads and writes only within its buffers."},
    [CHECK_UNWRITTEN] = {"Memory", "unwritten",
                         "It writes every output element, and uses no uninitialised memory."},
    [CHECK_INPUTS] = {"Memory", "inputs", "It leaves its inputs as they are."},
    [CHECK_ALIGNMENT] = {"Memory", "alignment", "It needs no alignment beyond an element's."},
    [CHECK_ALIASING] = {"Memory", "aliasing",
                        "Results hold when tensors share memory in the ways that it allows."},
    [CHECK_STRIDES] = {"Memory", "strides", "If it takes strided inputs, it follows the strides."},
    [CHECK_CASES] = {"Meaning", "cases", "The author's examples and generators are well formed."},
    [CHECK_VALUES] = {"Meaning", "values", "Results match the reference."},
    [CHECK_SHAPES] = {"Meaning", "shapes",
                      "The shape function agrees with the kernel, however little it is told."},
    [CHECK_REFUSALS] = {"Meaning", "refusals", "Invalid inputs are refused."},
    [CHECK_CONSTANTS] = {"Meaning", "constants", "Results hold when inputs are constants."},
    [CHECK_REPEATABILITY] = {"Meaning", "repeatability", "The same inputs give the same bits."},
    [CHECK_REUSE] = {"Meaning", "reuse", "One kernel serves calls of different shapes."},
    [CHECK_PARALLEL] = {"Meaning", "parallel", "Results hold however a parallel loop is divided."},
    [CHECK_CONCURRENCY] =
        {"Meaning", "concurrency",
         "If it is declared concurrent, calls at once do not disturb each other."},
    [CHECK_FUSION] = {"Meaning", "fusion",
                      "Results hold when it fuses its op with those after it."},
    [CHECK_NEW_CONTENTS] = {"Meaning", "new-contents",
                            "Results follow the inputs' elements, not their addresses."},
    [CHECK_ENDURANCE] = {"Meaning", "endurance", "Results hold over hundreds of calls."},
    [CHECK_LARGE] = {"Meaning", "large", "Results hold past 2^31 elements."},
    [CHECK_GRADIENT] = {"Declarations", "gradient",
                        "A declared gradient agrees with finite differences."},
    [CHECK_BATCHING] = {"Declarations", "batching",
                        "Each item of a batchable op's batch gives what it would alone."},
    [CHECK_MUTABLE] = {"Declarations", "mutable",
                       "It changes in a mut input what the reference does, and nothing else."},
    [CHECK_OPTIONAL] = {"Declarations", "optional", "It runs without its optional inputs."},
    [CHECK_DEVICE_MEMORY] = {"Devices", "device-memory",
                             "Blocks are whole and apart, and too large a one is refused."},
    [CHECK_DEVICE_COPIES] = {"Devices", "device-copies",
                             "Uploads, copies, zeroing and downloads touch exactly their spans."},
    [CHECK_STREAM_ORDER] = {"Devices", "stream-order", "A stream's work takes effect in order."},
    [CHECK_EVENTS] = {"Devices", "events", "An event stands for the work queued before it."},
    [CHECK_STREAMS] = {"Devices", "streams", "A kernel queues its work on the stream of its call."},
};

bool check_is_waivable(check_id check) {
  switch (check) {
    case CHECK_EXPORTS:
    case CHECK_ENTRY:
    case CHECK_MANIFEST:
    case CHECK_SILENCE:
    case CHECK_BALANCE:
    case CHECK_LEAKS:
    case CHECK_ALLOCATIONS:
    case CHECK_THREADS:
    case CHECK_REPEATABILITY:
    case CHECK_GRADIENT:
      return true;
    default:
      return false;
  }
}
