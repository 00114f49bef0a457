// Which of a graph's summaries a run can compute.
#ifndef SDK_CLI_SUMMARY_SEARCH_H_
#define SDK_CLI_SUMMARY_SEARCH_H_

#include "sdk/cli/model_io.h"

// Appends to `fetches` each summary that needs no more than `feeds`, and that is in no loop or
// branch. A MergeSummary is represented by its parts, so that nothing is recorded twice. Each
// summary that is left out is named on `notices`, with the reason.
od_status add_summary_fetches(od_graph *graph, const tensor_list *feeds, tensor_list *fetches,
                              FILE *notices);

#endif  // SDK_CLI_SUMMARY_SEARCH_H_
