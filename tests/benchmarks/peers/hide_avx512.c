// Keeps a peer that has no switch for it off AVX-512 and VNNI: Linux makes CPUID fault, and the
// handler answers as a processor without those features would.
#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

enum { FEATURE_LEAF = 7 };

static bool allow_cpuid(bool is_allowed) {
  return syscall(SYS_arch_prctl, ARCH_SET_CPUID, (long)is_allowed) == 0;
}

static void answer(int number, siginfo_t *cause, void *context) {
  greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the register holds an address.
  const unsigned char *instruction = (const unsigned char *)registers[REG_RIP];
  if (cause->si_code != SI_KERNEL || instruction[0] != 0x0f || instruction[1] != 0xa2) {
    (void)signal(number, SIG_DFL);
    return;
  }
  const unsigned leaf = (unsigned)registers[REG_RAX], part = (unsigned)registers[REG_RCX];
  unsigned a, b, c, d;
  allow_cpuid(true);
  __cpuid_count(leaf, part, a, b, c, d);
  allow_cpuid(false);
  if (leaf == FEATURE_LEAF && part == 0) {
    b &= ~(bit_AVX512F | bit_AVX512DQ | bit_AVX512CD | bit_AVX512BW | bit_AVX512VL);
  }
  if (leaf == FEATURE_LEAF && part == 0) c &= ~bit_AVX512VNNI;
  if (leaf == FEATURE_LEAF && part == 1) a &= ~(bit_AVXVNNI | bit_AVX512BF16);
  registers[REG_RAX] = a;
  registers[REG_RBX] = b;
  registers[REG_RCX] = c;
  registers[REG_RDX] = d;
  registers[REG_RIP] += 2;
}

// Holds for this thread and those that it starts, until exec. False if the machine cannot do it.
bool hide_avx512(void) {
  const struct sigaction action = {.sa_sigaction = answer, .sa_flags = SA_SIGINFO};
  return sigaction(SIGSEGV, &action, NULL) == 0 && allow_cpuid(false);
}
