#include <catch2/catch.hpp>

#include "common/base/text.hpp"
#include "common/pmu/spec.hpp"
#include "host/decode/pmu/event_tables.hpp"
#include "host/decode/pmu/mapfile.hpp"
#include "tests/common/pmu/devices.hpp"
#include "tests/support/support.hpp"

namespace sonde::test {
namespace {

using Catch::Contains;

struct Tables {
  ScratchFolder folder;
  std::vector<std::string> warnings;

  std::vector<ResolvedCounter> resolve(const std::string& spec, const wire::Pmus& device, const std::string& path = "",
                                       CounterWish::Use use = CounterWish::Use::count) {
    return resolve_counters({{spec}, use, false}, device,
                            event_tables_for({folder.path() + "/" + path}, device, warnings));
  }

  // "PMU=CONFIG[,CONFIG1]" for each counter.
  std::string encode(const std::string& spec, const wire::Pmus& device, const std::string& path = "") {
    std::vector<std::string> parts;
    for (const auto& counter : resolve(spec, device, path)) {
      parts.push_back(counter.pmu + "=" + hex_term(counter.choice.config));
      if (counter.choice.config1 != 0) parts.back() += "," + hex_term(counter.choice.config1);
    }
    return join(parts, " ");
  }
};

std::string one_event_table(const std::string& code) { return R"([{"EventName": "E", "EventCode": ")" + code + "\"}]"; }

std::string arm_table(const std::string& cpuid, const std::string& code) {
  return R"({"refs": [{"code": 9}], "events": [{"name": "E", "refs": [0], "trm_name": "OLD", "code": )" + code +
         R"(}, {"code": 192}], "cpuid": ")" + cpuid + "\"}";
}

}  // namespace

TEST_CASE_METHOD(Tables, "every field of Intel's tables has its term") {
  folder.write("t.json", R"({"Header": {"Version": "1"}, "Events": [
    {"EventName": "All", "EventCode": "0x0E", "UMask": "0x01", "CounterMask": "10", "Invert": "1", "EdgeDetect": "1",
     "AnyThread": "1", "MSRIndex": "0", "MSRValue": "0", "Filter": "null"},
    {"EventName": "OFF", "EventCode": "0xB7, 0xBB", "UMask": "0x01", "MSRIndex": "0x1a6,0x1a7", "MSRValue": "0x3F803C0091 "},
    {"EventName": "LAT", "EventCode": "0xCD", "UMask": "0x01", "MSRIndex": "0x3F6", "MSRValue": "0x80", "PEBS": "2"},
    {"EventName": "FRONT", "EventCode": "0xC6", "UMask": "0x01", "MSRIndex": "0x3F7", "MSRValue": "0x400106"},
    {"EventName": "NEW", "EventCode": "0x2A", "MSRIndex": "0x3E0", "MSRValue": "1"},
    {"EventName": "INST_RETIRED.ANY", "EventCode": "0x00", "UMask": "0x01", "Counter": "Fixed counter 0"},
    {"EventName": "EXT", "Unit": "QPI LL", "EventCode": "0x1E", "UMask": "0x1", "ExtSel": "1", "CounterMask": "2",
     "Filter": "QPIMask0[17:0]", "ScaleUnit": "7.11E-06Bytes"},
    {"EventName": "WIDE", "Unit": "QPI LL", "EventCode": "0x1E", "UMask": "0x1", "UMaskExt": "0x2"},
    {"EventName": "FREE", "Unit": "QPI LL", "EventCode": "0", "CounterType": "FREERUN"},
    {"EventName": "ELSEWHERE", "Unit": "iMC", "EventCode": "0x4"}]})");
  const auto on_xeon = [&](const std::string& spec) { return encode(spec, xeon(), "t.json"); };
  CHECK(on_xeon("aLL") == "cpu=0xaa4010e");
  CHECK(on_xeon("all/cmask=1,any=0/") == "cpu=0x184010e");
  CHECK(on_xeon("off,lat,front") == "cpu=0x1b7,0x3f803c0091 cpu=0x1cd,0x80 cpu=0x1c6,0x400106");
  CHECK(on_xeon("inst_retired.any") == "cpu=0xc0");
  CHECK(on_xeon("ext") == "uncore_qpi_0=0x220011e uncore_qpi_1=0x220011e");
  const auto ext = resolve("ext", xeon(), "t.json").at(0);
  CHECK(ext.scale + " " + ext.unit == "7.11E-06 Bytes");
  CHECK_THAT(ext.warning, Contains("depends on QPIMask0[17:0]"));
  CHECK(resolve("ext/mask0=1/", xeon(), "t.json").at(0).warning.empty());
  CHECK(resolve("lat", xeon(), "t.json", CounterWish::Use::sample).at(0).choice.precision == 4);
  CHECK_THROWS_WITH(on_xeon("wide"), Contains("513 (0x201) is too wide for the term umask"));
  CHECK_THROWS_WITH(on_xeon("new"), Contains("register 0x3e0"));
  CHECK_THROWS_WITH(on_xeon("free"), Contains("free-running"));
  CHECK_THROWS_WITH(on_xeon("elsewhere"), Contains("a PMU that the device lacks"));
  CHECK_THROWS_WITH(on_xeon("inst_retired.an"), Contains("did you mean inst_retired.any"));
}

TEST_CASE_METHOD(Tables, "Intel's mapfile chooses by model, stepping and kind of core") {
  folder.write("mapfile.csv",
               "\xef\xbb\xbf"
               "Family-model,Version,Filename,EventType,Core Type,Native Model ID,Core Role Name\r\n\r\n"
               "GenuineIntel-6-2,V1,/short.json,core,,,\r\n"
               "GenuineIntel-6-2D-[0-6],V1,/early.json,core,,,\r\n"
               "GenuineIntel-6-2D-[789],V1,/JKT/late.json,core,,,\r\n"
               "GenuineIntel-6-2D,V1,/JKT/metrics.json,metrics,,,\r\n"
               "GenuineIntel-6-2D,V1,/JKT/uncore.json,uncore,,,\r\n"
               "GenuineIntel-6-97,V1,/ADL/small.json,hybridcore,0x20,0x000001,Atom\r\n"
               "GenuineIntel-6-97,V1,/ADL/big.json,hybridcore,0x40,0x000001,Core\r\n");
  folder.write("short.json", one_event_table("1"));
  folder.write("early.json", one_event_table("2"));
  folder.write("JKT/late.json", one_event_table("3"));
  folder.write("ADL/small.json", one_event_table("4"));
  folder.write("ADL/big.json", one_event_table("5"));
  CHECK(encode("e", alder_lake()) == "cpu_atom=0x4 cpu_core=0x5");
  CHECK(warnings.empty());
  CHECK(encode("e", xeon()) == "cpu=0x3");
  CHECK_THAT(join(warnings, "\n"), Contains("JKT/uncore.json is missing") && !Contains("metrics"));
  CHECK_THROWS_WITH(encode("e", big_little()), Contains("no event named e"));
  CHECK_THAT(warnings.back(), Contains("has no table for the device's CPU, 0x41d08"));
}

TEST_CASE_METHOD(Tables, "Arm's tables follow each PMU's part number, whatever the PMU is called") {
  folder.write("pmu/cortex-a7.json", arm_table("0x41c07", "7"));
  folder.write("pmu/cortex-a53.json", arm_table("0x41d03", "83"));
  folder.write("pmu/cortex-a72.json", arm_table("0x41d08", "114"));
  CHECK(encode("e", arm32("0xd03")) == "armv7_cortex_a7=0x53");
  CHECK(encode("old,0xc0", arm32("0xc07")) == "armv7_cortex_a7=0x7 armv7_cortex_a7=0xc0");
  CHECK(encode("e", big_little()) == "armv8_cortex_a53=0x53 armv8_cortex_a72=0x72");
  CHECK(encode("e", big_little(), "pmu/cortex-a72.json") == "armv8_cortex_a72=0x72");
  CHECK(warnings.empty());
  CHECK(encode("e", arm32("0xd03"), "pmu/cortex-a7.json") == "armv7_cortex_a7=0x7");
  CHECK_THAT(warnings.at(0), Contains("is for the CPU 0x41c07, but the device's is 0x41d03"));
}

TEST_CASE_METHOD(Tables, "the kernel's tree resolves standard events, and a chip's other PMUs") {
  folder.write("arch/arm64/mapfile.csv", "# A comment\n0x00000000410fd030,v1,arm/little,core\n");
  folder.write("arch/arm64/common.json",
               R"([{"EventName": "STD", "EventCode": "0x41", "BriefDescription": "Common"}])");
  folder.write("arch/arm64/arm/little/a.json", R"([{"ArchStdEvent": "std", "BriefDescription": "Own"}])");
  folder.write("arch/arm64/arm/little/b.json", R"([{"MetricName": "ipc"}, {"EventName": "E", "EventCode": "0xE8"},
      {"EventName": "FLUX", "ConfigCode": "0x2", "Unit": "hisi_sccl,ddrc"}])");
  for (const std::string chip : {"1", "2"}) {
    folder.write(
        "arch/arm64/nxp/" + chip + "/sys/ddr.json",
        join({R"([{"EventName": "DDR", "Unit": "imx8_ddr", "Compat": "chip)", R"(", "EventCode": )", "}]"}, chip));
  }
  folder.write("arch/x86/mapfile.csv",
               "GenuineIntel-6-(2A|2D),v1,own,core\nGenuineIntel-6-[[:xdigit:]]+,v1,rest,core\n");
  folder.write("arch/x86/own/a.json", one_event_table("1"));
  folder.write("arch/x86/rest/a.json", R"([{"EventName": "REST", "EventCode": "2"}])");

  CHECK(encode("std,e", arm32("0xd03")) == "armv7_cortex_a7=0x41 armv7_cortex_a7=0xe8");
  CHECK(encode("std", big_little(), "arch/arm64") == "armv8_cortex_a53=0x41");
  CHECK(encode("std", xeon(), "arch/arm64/arm/little") == "cpu=0x41");
  CHECK(encode("e", xeon()) == "cpu=0x1");
  CHECK_THROWS(encode("rest", xeon()));
  CHECK(list_pmu_events({folder.path() + "/arch/arm64/arm/little/a.json"}, {}, {}, warnings).at(0).description ==
        "Own");

  auto chip = arm32("0xd03");
  chip.pmus.push_back({"imx8_ddr0", 8, {{"cpumask", "0"}, {"identifier", "chip2"}, {"format/event", "config:0-7"}}});
  chip.pmus.push_back({"hisi_sccl3_ddrc1", 9, {{"cpumask", "0"}}});
  chip.pmus.push_back({"hisi_sccl3_hha1", 10, {{"cpumask", "0"}}});
  CHECK(encode("ddr,flux", chip) == "imx8_ddr0=0x2 hisi_sccl3_ddrc1=0x2");
}

TEST_CASE("POWER, s390 and old Arm kernels name their CPUs in their own ways") {
  const auto rows = parse_mapfile(
      "004e[[:xdigit:]]{4},1,p9,core\n^IBM.390[67].*[13]\\.[1-5].[[:xdigit:]]+$,3,z14,core\n"
      "0x00000000410fc090,v1,a9,core\n",
      "m");
  const auto chosen = [&](std::string_view cpuinfo) {
    return rows_for_cpu(rows, identify_cpu(cpuinfo, {0})).at(0).path;
  };
  CHECK(chosen("processor\t: 0\nrevision\t: 2.2 (pvr 004e 1202)\n") == "p9");
  CHECK(chosen("vendor_id : IBM/S390\nprocessor 0: version = FF,  identification = 0133E8,  machine = 3906\n") ==
        "z14");
  CHECK(chosen("processor\t: 0\n\nprocessor\t: 1\n\nCPU implementer\t: 0x41\nCPU part\t: 0xc09\n") == "a9");
}

TEST_CASE("a pattern that would take regcomp seconds is refused") {
  for (const std::string pattern : {"((a|b)+)+", "(a|b){9}", "a{9}{9}", "a{999}", "(|)(|)", "(a)\\1"}) {
    CHECK_THROWS_WITH(parse_mapfile(pattern + ",1,a,core", "m"), Contains("too complex"));
  }
}

TEST_CASE("a mapfile may have been through a spreadsheet") {
  const auto rows =
      parse_mapfile("sep=;\rMy CPUs;;\r;;\reventtype;Filename;Family-model\r Core ;\"/a;b.json\";X-6-2D", "m");
  REQUIRE(rows.size() == 1);
  CHECK(rows[0].pattern + " " + rows[0].path == "X-6-2D /a;b.json");
  CHECK_THROWS_WITH(parse_mapfile("", "m"), Contains("names no table"));
  CHECK_THROWS_WITH(parse_mapfile("a,1,b,core\nc,1", "m"), Contains("line 2 of m lacks"));
}

TEST_CASE_METHOD(Tables, "a damaged table is refused with its name and the cause") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "t.json: it is not JSON"},
      {"[{\n\"EventName\": ", "at line 2"},
      {R"({"Metrics": []})", "no list of events"},
      {R"([{"MetricName": "m"}])", "lists no events"},
      {"[1]", "is not an object"},
      {R"([{"x": )" + std::string(100000, '['), "nests more than 32"},
      {one_event_table("1E"), "EventCode of E is \"1E\""},
      {R"([{"EventName": "E", "UMask": [1]}])", "UMask of E"},
      {R"([{"ArchStdEvent": "GONE"}])", "ArchStdEvent GONE"}};
  folder.write("mapfile.csv", "GenuineIntel-6-2D,v1,x,core\n((a{99}){99}){99},v1,x,core\n");
  for (const auto& [text, cause] : cases) {
    folder.write("in/t.json", text);
    CHECK_THROWS_WITH(encode("e", xeon(), "in/t.json"), Contains(cause));
  }
  CHECK_THROWS_WITH(encode("e", xeon()), Contains("line 2 of") && Contains("too complex"));
  CHECK_THROWS_WITH(event_tables_for({"/dev/zero"}, xeon(), warnings), Contains("larger than 64 MiB"));
}

TEST_CASE_METHOD(Tables, "a device's list has its own events, and the tables' that its PMUs have") {
  const auto path = folder.write("t.json", R"([{"EventName": "DRS_IN", "Unit": "QPI LL", "EventCode": "1"},
      {"EventName": "DRS_LOST", "Unit": "HA", "EventCode": "2"}])");
  std::vector<std::string> found;
  for (const auto& event : list_pmu_events({path}, xeon(), {"drs"}, warnings)) {
    found.push_back(event.pmu + "/" + event.name + "=" + hex_term(event.event.value()));
  }
  CHECK(found == std::vector<std::string>{"uncore_qpi/DRS_IN=0x1", "uncore_qpi/drs_data=0x102"});
}

}  // namespace sonde::test
