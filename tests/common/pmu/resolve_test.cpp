#include "common/pmu/resolve.hpp"

#include <catch2/catch.hpp>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/pmu/device.hpp"
#include "common/pmu/encode.hpp"
#include "tests/common/pmu/devices.hpp"

namespace sonde::test {
namespace {

using Catch::Contains;
using Use = CounterWish::Use;

std::vector<ResolvedCounter> counted(const std::string& spec, const wire::Pmus& device) {
  return resolve_counters({{spec}, Use::count, false}, device);
}

// "NAME TYPE CONFIG[ CONFIG1][ CONFIG2][ on CPUS]" for each, with "+" before one that joins a group.
std::string summary(const std::vector<ResolvedCounter>& counters) {
  std::vector<std::string> lines;
  for (const auto& counter : counters) {
    const auto& choice = counter.choice;
    auto line = (choice.joins_group ? "+" : "") + choice.name + " " + std::to_string(choice.type) + " " +
                hex_term(choice.config);
    if (choice.config1 != 0 || choice.config2 != 0) line += " " + hex_term(choice.config1);
    if (choice.config2 != 0) line += " " + hex_term(choice.config2);
    if (!choice.cpus.empty()) line += " on";
    for (const auto cpu : choice.cpus) line += " " + std::to_string(cpu);
    lines.push_back(line);
  }
  return join(lines, " | ");
}

using TextPairs = std::vector<std::pair<std::string, std::string>>;

void check_all(const wire::Pmus& device, const TextPairs& cases) {
  for (const auto& [spec, expected] : cases) CHECK(summary(counted(spec, device)) == expected);
}

void check_refused(const wire::Pmus& device, const TextPairs& cases) {
  for (const auto& [spec, expected] : cases) CHECK_THROWS_WITH(counted(spec, device), Contains(expected));
}

std::vector<ResolvedCounter> for_memory(const wire::Pmus& device) {
  return resolve_counters({{}, Use::sample, true}, device);
}

}  // namespace

TEST_CASE("a raw code is no word, must fit on Arm, and gives way to a named term") {
  check_all(xeon(), {{"cpu/r1a8,umask=2/", "cpu/r1a8,umask=2/ 4 0x2a8"}});
  check_refused(xeon(), {{"uncore_qpi/read/", "read"}});
  check_refused(arm32("0xc07"), {{"r111", "the maximum on armv7_cortex_a7 is 255"}});
}

TEST_CASE("an Intel event that is named for --mem is sampled precisely") {
  const auto counters = resolve_counters({{"cpu/mem-loads,ldlat=64/,mem-stores:p"}, Use::sample, true}, xeon());
  CHECK(counters.at(0).choice.precision == wire::CounterChoice::most_precise);
  CHECK(counters.at(1).choice.precision == 1);
}

TEST_CASE("a value fills a split range from its lowest bit up") {
  const auto qpi = parse_term_format("config:0-7,21").value();
  CHECK(qpi.maximum() == 511);
  CHECK(qpi.place(0x11e) == 0x20001e);
  CHECK(parse_term_format("config:0-7,32-35").value().place(0x28f) == 0x20000008f);
  CHECK(parse_term_format("config:8-15,32-43,45-55").value().place(0x100201) == 0x200200000100);
  const auto whole = parse_term_format("config2:0-63\n").value();
  CHECK(whole.word == 2);
  CHECK(whole.place(UINT64_MAX) == UINT64_MAX);
  CHECK(whole.maximum() == UINT64_MAX);
  for (const auto* const bad :
       {"", "config", "config:", "config3:0", "config:64", "config:7-0", "config:1-", "config:1,"}) {
    CHECK_FALSE(parse_term_format(bad));
  }
}

TEST_CASE("names, terms and raw codes become a device's numbers") {
  check_all(xeon(), {{"CYCLES", "CYCLES 0 0x0"},
                     {"branch-instructions, cs", "branch-instructions 0 0x4 | cs 1 0x3"},
                     {"l1-dcache-load-misses", "l1-dcache-load-misses 3 0x10000"},
                     {"dTLB-stores", "dTLB-stores 3 0x103"},
                     {"r1a8", "r1a8 4 0x1a8"},
                     {"cpu/r0x1a8/", "cpu/r0x1a8/ 4 0x1a8"},
                     {"cpu/event=0x3c,cmask=10,inv,edge,name=mine/", "mine 4 0xa84003c"},
                     {"CPU/Instructions,ANY,name=n/", "n 4 0x2000c0"},
                     {"Mem-Loads", "Mem-Loads 4 0x1cd 0x3"},
                     {"cpu/ldlat=4,mem-loads,name=n/", "n 4 0x1cd 0x4"},
                     {"mem-loads/ldlat=64/", "mem-loads/ldlat=64/ 4 0x1cd 0x40"},
                     {"cpu/config=1,config1=2,config2=0xffffffffffffffff,name=n/", "n 4 0x1 0x2 0xffffffffffffffff"},
                     {"{cycles,cs,r1}:u,faults", "cycles:u 0 0x0 | +cs:u 1 0x3 | +r1:u 4 0x1 | faults 1 0x2"}});
  CHECK(counted("cycles/period=1000/", xeon()).at(0).choice.period == 1000);
  CHECK(counted("cpu-clock/period=0x10/", xeon()).at(0).choice.period == 16);
}

TEST_CASE("modifiers choose levels and precision") {
  const auto bits = [](const std::string& spec) {
    const auto choice = counted(spec, xeon()).back().choice;
    return std::vector<int>{choice.exclude_user, choice.exclude_kernel, choice.exclude_hypervisor, choice.precision};
  };
  CHECK(bits("cycles") == std::vector{0, 0, 0, 0});
  CHECK(bits("cycles:u") == std::vector{0, 1, 1, 0});
  CHECK(bits("cycles:kpp") == std::vector{1, 0, 1, 2});
  CHECK(bits("cpu/event=1/ukppp") == std::vector{0, 0, 1, 3});
  CHECK(bits("cpu/event=1/:hP") == std::vector{1, 1, 0, 4});
  CHECK(bits("{cycles,instructions:p}:u") == std::vector{0, 1, 1, 1});
}

TEST_CASE("a spec that no device could have is wrong usage") {
  for (const auto* const spec :
       {"", "cycles,", "cycles:", "cycles:x", "sched:sched_switch", "cycles:pppp", "cpu/event=1", "{cycles", "cycles}",
        "{{cycles}}", "{}", "cpu/event=zz/", "cpu/event=-1/", "cpu/=1/", "cpu/event=0x10000000000000000/", "two words",
        "event=1", "cpu/name=/"}) {
    CHECK_THROWS_AS(check_counter_spec(spec), UsageError);
  }
  CHECK_THROWS_WITH(check_counter_spec(std::string(20000, 'a')), Contains("longer than 16384"));
}

TEST_CASE("an uncore event is counted on each box") {
  check_all(xeon(),
            {{"drs_data", "uncore_qpi_0/drs_data/ 20 0x200802 on 0 8 | uncore_qpi_1/drs_data/ 21 0x200802 on 0 8"},
             {"qpi/r1/", "uncore_qpi_0/r1/ 20 0x1 on 0 8 | uncore_qpi_1/r1/ 21 0x1 on 0 8"},
             {"uncore_qpi_1/matched,mask0=5,name=n/", "n 21 0x200038 0x0 0x5 on 0 8"}});
  const auto counter = counted("uncore_qpi/DRS_DATA/", xeon()).at(1);
  CHECK(counter.choice.shared);
  CHECK(counter.event + " " + counter.pmu + " " + counter.scale + counter.unit ==
        "uncore_qpi/DRS_DATA/ uncore_qpi_1 8Bytes");
  CHECK_THROWS_WITH(resolve_counters({{"drs_data"}, Use::sample, false}, xeon()), Contains("`sonde stat`"));
  CHECK(names_pmu("imx8_ddr", "imx8_ddr0"));
  CHECK(names_pmu("smmuv3_pmcg", "smmuv3_pmcg_ff88840"));
  CHECK_FALSE(names_pmu("uncore_cbox_1", "uncore_cbox_10"));
  CHECK_FALSE(names_pmu("uncore_imc", "uncore_imc_free_running_0"));
  CHECK_FALSE(names_pmu("amd", "amd_df"));
}

TEST_CASE("what a device cannot count is refused with the cause") {
  check_refused(xeon(),
                {{"qpi/event=0x200/", "512 (0x200) is too wide for the term event; the maximum on uncore_qpi_0 is 511"},
                 {"qpi/event=1,cmask=1/", "has no term cmask; its terms are event, umask, thresh"},
                 {"matched", "needs a value for mask0"},
                 {"drs_data:u", "leave out the modifiers"},
                 {"{cycles,drs_data}", "different PMUs"},
                 {"{cs,drs_data}", "different PMUs"},
                 {"cycels", "did you mean cycles"},
                 {"UOPS_ISSUED.ANY", "--table"},
                 {"cpu/drs_data/", "another than the one named"},
                 {"cpu/mem-loads,mem-stores/", "names two events"},
                 {"cycles/cmask=1/", "takes no other terms"},
                 {"cycles/period=0/", "out of range"},
                 {"uncore_imc/event=4/", "no PMU named uncore_imc; it has cpu, software"}});
  const std::vector<std::string> many(33, "cycles");
  CHECK_THROWS_WITH(resolve_counters({many, Use::sample, false}, xeon()), Contains("more than 32"));
  CHECK(resolve_counters({many, Use::count, false}, xeon()).size() == 33);
}

TEST_CASE("each kind of core gets its own counters and groups") {
  check_all(big_little(),
            {{"cycles:u", "armv8_cortex_a53/cycles/u 0 0x0 on 0 1 | armv8_cortex_a72/cycles/u 0 0x0 on 2 3"},
             {"CPU_CYCLES", "armv8_cortex_a53/CPU_CYCLES/ 7 0x11 on 0 1 | armv8_cortex_a72/CPU_CYCLES/ 8 0x11 on 2 3"},
             {"arm_dsu/cpu_cycles/", "arm_dsu/cpu_cycles/ 9 0x11 on 0"},
             {"armv8_cortex_a72/stall,long/", "armv8_cortex_a72/stall,long/ 8 0x3c 0x1 on 2 3"},
             {"{r8,cs}",
              "armv8_cortex_a53/r8/ 7 0x8 on 0 1 | +armv8_cortex_a53/cs/ 1 0x3 on 0 1 | "
              "armv8_cortex_a72/r8/ 8 0x8 on 2 3 | +armv8_cortex_a72/cs/ 1 0x3 on 2 3"}});
  check_all(alder_lake(), {{"instructions",
                            "cpu_atom/instructions/ 0 0xa00000001 on 2 3 | "
                            "cpu_core/instructions/ 0 0x400000001 on 0 1"}});
  check_refused(alder_lake(), {{"{cpu_core/r1/,cpu_atom/r1/}", "different PMUs"}});

  auto big_only = alder_lake();
  big_only.pmus[0] = intel_core("cpu_atom", 10, {{"cpus", ""}});
  check_all(big_only, {{"r1", "r1 4 0x1 on 0 1"}});
  check_refused(big_only, {{"cpu_atom/r1/", "no CPU of cpu_atom is online"}});
}

TEST_CASE("Arm's architected events follow the core, not its PMU's name") {
  check_all(arm32("0xc07"), {{"bus_cycles", "bus_cycles 6 0x1d on 0 1"}});
  check_refused(arm32("0xc07"),
                {{"BR_RETIRED", "no event named BR_RETIRED"}, {"armv7_cortex_a7/event=256/", "is 255"}});
  check_refused(arm32("0xc09"), {{"MEM_ACCESS", "no event named"}});
  check_all(arm32("0xd03"), {{"BR_RETIRED", "BR_RETIRED 6 0x21 on 0 1"}});
  check_refused(xeon(), {{"BR_RETIRED", "no event named"}});
  const auto unlisted = counted("L3D_CACHE_LMISS_RD", big_little()).at(0);
  CHECK(unlisted.choice.config == 0x400b);
  CHECK_THAT(unlisted.warning, Contains("may count nothing"));
  CHECK(counted("MEM_ACCESS", big_little()).at(0).warning.empty());
}

TEST_CASE("a device without a CPU PMU counts only software events") {
  const wire::Pmus bare{"armv7l", arm_cpuinfo({"0xd08"}, "7"), {{"software", 1, {}}}};
  for (const auto* const spec :
       {"cycles", "LLC-loads", "r11", "CPU_CYCLES", "{cs,instructions}", "armv7_cortex_a7/r1/"}) {
    CHECK_THROWS_WITH(counted(spec, bare), Contains("no hardware counters"));
  }
  check_all(bare, {{"cpu-clock", "cpu-clock 1 0x0"}});
  check_refused(bare, {{"page-fault", "did you mean page-faults"}});
}

TEST_CASE("--mem chooses the PMU's memory events") {
  CHECK(summary(for_memory(xeon())) == "cpu/mem-loads,ldlat=30/P 4 0x1cd 0x1e | cpu/mem-stores/P 4 0x2cd");
  const auto hybrid = for_memory(alder_lake());
  CHECK_THAT(summary(hybrid), Contains("| cpu_core/mem-loads-aux/ 4 0x8203 on 0 1 | +cpu_core/mem-loads,ldlat=30/P 4"));
  for (const auto& counter : hybrid) CHECK(counter.choice.memory == (counter.choice.config != 0x8203));
  CHECK(summary(for_memory({"x86_64", "", {{"cpu", 4, {}}, {"ibs_op", 11, {}}}})) == "ibs_op// 11 0x0");
  const wire::PmuFolder power8{"cpu", 4, {{"format/event", "config:0-49"}, {"events/mem_access", "event=0x10401e0"}}};
  CHECK(summary(for_memory({"ppc64le", "", {power8}})) == "cpu/mem_access/ 4 0x10401e0");
  CHECK(resolve_counters({{"page-faults"}, Use::sample, true}, arm32("0xc07")).at(0).choice.memory);
}

TEST_CASE("--mem names what the CPU lacks") {
  CHECK_THROWS_WITH(for_memory(arm32("0xc07")), Contains("most ARM32 cores have no such source"));
  CHECK_THROWS_WITH(for_memory({"x86_64", "", {}}), Contains("PEBS") && Contains("ibs_op"));
  auto server = big_little();
  CHECK_THROWS_WITH(for_memory(server), Contains("has no SPE unit"));
  server.pmus.push_back({"arm_spe_0", 12, {{"cpumask", "0-3"}}});
  CHECK_THROWS_WITH(for_memory(server), Contains("arm_spe_0, delivers them through AUX buffers"));
  check_refused(server, {{"arm_spe//", "AUX buffers"}});
}

}  // namespace sonde::test
