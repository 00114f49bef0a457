#include "sdk/tune/decision.h"

#include <math.h>

// The share of the time that an option must save. A plugin has ranked its own kernels and fusions,
// so overruling it takes more. An earlier lock's choice, whichever it was, is kept within a margin.
static const double least_gain = 0.1, least_own_gain = 0.3, margin = 0.07;

// The time that it must save in each call, in those two cases.
enum { LEAST_SAVED_NS = 30, LEAST_OWN_SAVED_NS = 3000 };

typedef struct option {
  keyed_rule rule;
  timing total;
} option;

od_status decision_begin(lab *self, decision *made) {
  kernel_id usual;
  OD_TRY(subject_choice(self, &made->subject, NULL, &usual));
  made->usual = made->chosen = subject_rule(&made->subject, OD_RULE_KEEP, usual);
  return OD_OK;
}

static bool is_fused(const decision *self) {
  for (int64_t i = 0; i < self->step_count; i++) {
    if (self->steps[i]->call_count > 1) return true;
  }
  return false;
}

bool decision_is_open(const decision *self) {
  return self->usual.rule.plugin && self->step_count &&
         (self->subject.candidate_count > 1 || is_fused(self));
}

// The usual choice is the first.
static od_status list_options(lab *self, const finding *findings, const decision *made,
                              option *options, int64_t *out_count) {
  const subject *asked = &made->subject;
  int64_t count = 0;
  options[count++].rule = made->usual;
  if (is_fused(made))
    options[count++].rule = subject_rule(asked, OD_RULE_UNFUSED, kernel_of(&made->usual));
  for (const kernel_id *each = asked->candidates; each < asked->candidates + asked->candidate_count;
       each++) {
    if (is_same_kernel(*each, kernel_of(&made->usual)) ||
        finding_on(findings, asked->call.op, *each).result != AGREEMENT_AGREES)
      continue;
    kernel_id chosen;
    options[count].rule = subject_rule(asked, OD_RULE_PIN, *each);
    OD_TRY(subject_choice(self, asked, &options[count].rule, &chosen));
    count += chosen.plugin && is_same_kernel(chosen, *each);
  }
  *out_count = count;
  return OD_OK;
}

static od_status time_step(lab *self, arena *memory, const subject *asked,
                           const recorded_step *step, int64_t budget_ns, option *options,
                           int64_t count) {
  replay *made;
  OD_TRY(replay_make(self, memory, step, &made));
  entrant *entrants = ARENA_NEW(memory, entrant, count);
  if (!entrants) return od_out_of_memory();
  for (int64_t i = 0; i < count; i++) {
    OD_TRY(lab_set_rules(self, &options[i].rule, 1));
    const mishap suspect = mishap_for(asked, kernel_of(&options[i].rule));
    OD_TRY(replay_enter(made, memory, &suspect, &entrants[i]));
  }
  OD_TRY(contest_run(entrants, count, (contest_rules){budget_ns, 0, true}));
  for (int64_t i = 0; i < count; i++) {
    options[i].total.low_ns += (double)step->count * entrants[i].result.low_ns;
    options[i].total.median_ns += (double)step->count * entrants[i].result.median_ns;
    options[i].total.high_ns += (double)step->count * entrants[i].result.high_ns;
  }
  return OD_OK;
}

static od_status time_options(lab *self, const decision *made, int64_t budget_ns, option *options,
                              int64_t count) {
  for (int64_t i = 0; i < count; i++) options[i].total = (timing){0};
  for (int64_t i = 0; i < made->step_count; i++) {
    arena memory = {0};
    od_status status = time_step(self, &memory, &made->subject, made->steps[i],
                                 budget_ns / made->step_count, options, count);
    arena_free(&memory);
    OD_TRY(status);
  }
  return OD_OK;
}

static bool was_chosen(const decision *self, const option *tried) {
  return self->earlier && self->earlier->rule.kind == tried->rule.rule.kind &&
         is_same_kernel(kernel_of(self->earlier), kernel_of(&tried->rule));
}

static bool beats(const decision *self, const option *challenger, const option *holder) {
  const bool is_own = strcmp(challenger->rule.rule.plugin, holder->rule.rule.plugin) == 0;
  const double lean = was_chosen(self, holder) - was_chosen(self, challenger);
  double calls = 0;
  for (int64_t i = 0; i < self->step_count; i++) calls += (double)self->steps[i]->count;
  const double saved_ns = holder->total.median_ns - challenger->total.median_ns;
  return saved_ns >
             ((is_own ? least_own_gain : least_gain) + margin * lean) * holder->total.median_ns &&
         saved_ns > calls * (is_own ? LEAST_OWN_SAVED_NS : LEAST_SAVED_NS) * pow(2, lean) &&
         (lean < 0 || challenger->total.high_ns < holder->total.low_ns);
}

// A winner must win again in a second contest, of just the two.
static od_status choose(lab *self, const finding *findings, int64_t budget_ns, option *options,
                        decision *made) {
  int64_t count, best = 0;
  OD_TRY(list_options(self, findings, made, options, &count));
  if (count == 1) return OD_OK;
  OD_TRY(time_options(self, made, budget_ns / 2, options, count));
  for (int64_t i = 1; i < count; i++) {
    if (beats(made, &options[i], &options[0]) &&
        (!best || beats(made, &options[i], &options[best])))
      best = i;
  }
  made->usual_ns = made->chosen_ns = options[0].total.median_ns;
  if (!best) return OD_OK;
  options[1] = options[best];
  OD_TRY(time_options(self, made, budget_ns / 2, options, 2));
  if (!beats(made, &options[1], &options[0])) return OD_OK;
  made->chosen = options[1].rule;
  made->usual_ns = options[0].total.median_ns;
  made->chosen_ns = options[1].total.median_ns;
  return OD_OK;
}

od_status decision_make(lab *self, const finding *findings, int64_t budget_ns, decision *made) {
  option *options = calloc((size_t)made->subject.candidate_count + 2, sizeof *options);
  od_status status =
      options ? choose(self, findings, budget_ns, options, made) : od_out_of_memory();
  free(options);
  return status;
}
