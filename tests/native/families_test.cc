#include <doctest/doctest.h>

#include "graphs.h"

namespace clpace::testing {
namespace {

DeviceFacts gpu(const char* name, const char* version, const char* vendor, uint32_t vendor_id = 0,
                const char* platform = "") {
  DeviceFacts device{name, vendor};
  device.type = DeviceFacts::Type::kGpu;
  device.version = version;
  device.vendor_id = vendor_id;
  device.platform = platform;
  device.derive();
  return device;
}

}  // namespace

TEST_CASE("families: Mali, by its model or its code name") {
  struct Case {
    const char* name;
    const char* family;
    int wave;
  };
  for (const Case& mali : {Case{"Mali-T628", "Mali Midgard", 1},
                           {"Mali-T760", "Mali Midgard", 1},
                           {"Mali-T860 (Panfrost)", "Mali Midgard", 1},
                           {"Mali-G31 r0p0", "Mali Bifrost", 4},
                           {"Mali-G71", "Mali Bifrost", 4},
                           {"Mali-G52 r1 (Panfrost)", "Mali Bifrost", 8},
                           {"Mali-G76 r0p0", "Mali Bifrost", 8},
                           {"Mali-G57 MC2 r0p1", "Mali Valhall", 16},
                           {"Mali-G310 r0p0", "Mali Valhall", 16},
                           {"Mali-G710 r0p0", "Mali Valhall", 16},
                           {"Mali-G715-Immortalis MC11", "Mali Valhall", 16},
                           {"Immortalis-G720", "Mali Valhall", 16},
                           {"Mali-LODX r0p0", "Mali Valhall", 16},
                           {"Mali-TODX r0p0", "Mali Valhall", 16},
                           {"zink Vulkan 1.1(Mali-G78 (ARM_PROPRIETARY))", "Mali Valhall", 16}}) {
    const std::string name = mali.name;
    INFO(name);
    const DeviceFacts device = gpu(mali.name, "OpenCL 2.1 v1.r26p0-01eac0.fd7e1a", "ARM");
    CHECK(device.family.name == mali.family);
    CHECK(device.family.wave == mali.wave);
    CHECK(device.profiling_hangs == (name == "Mali-T628"));
    CHECK_FALSE(device.fast_local_memory);
  }
}

TEST_CASE("families: Adreno, whose model may be in its version alone") {
  const DeviceFacts a650 = gpu("QUALCOMM Adreno(TM)", "OpenCL 2.0 Adreno(TM) 650", "QUALCOMM");
  CHECK(a650.family.name == "Adreno 6xx");
  CHECK(a650.builds_kernels_apart);
  for (const DeviceFacts& device :
       {gpu("QUALCOMM Adreno(TM)", "OpenCL 3.0 Adreno(TM) 730", "QUALCOMM"),
        gpu("QUALCOMM Adreno(TM) 750", "OpenCL 3.0 Adreno(TM) 750", "QUALCOMM", 0x5143),
        gpu("zink Vulkan 1.3(Turnip Adreno (TM) 740)", "OpenCL 3.0", "Mesa", 0x5143, "rusticl"),
        recorded_device("adreno-740-rusticl")}) {
    INFO(device.name);
    CHECK(device.family.name == "Adreno 7xx");
    CHECK_FALSE(device.builds_kernels_apart);
  }
  CHECK(recorded_device("adreno-660-rusticl").family.name == "Adreno 6xx");
  CHECK_FALSE(recorded_device("adreno-660-rusticl").builds_kernels_apart);
}

TEST_CASE("families: the others") {
  CHECK(gpu("PowerVR B-Series BXE-4-32", "OpenCL 3.0", "Imagination Technologies").family.name ==
        "PowerVR");
  CHECK(gpu("Mesa Intel(R) Xe Graphics (TGL GT2)", "OpenCL 3.0", "Intel", 0x8086).family.name ==
        "Intel");
  CHECK(gpu("gfx1030", "OpenCL 2.0", "Advanced Micro Devices, Inc.", 0x1002).family.name == "AMD");
  // A commit's hash is no Freedreno model.
  CHECK(gpu("AMD Radeon RX 580", "OpenCL 1.1 Mesa 22.3.0-devel (git-fd7a3c1)", "AMD", 0x1002)
            .family.name == "AMD");
  CHECK(gpu("Apple M1", "OpenCL 1.2", "Apple").family.name == "unknown GPU");
  CHECK(recorded_device("intel-cpu").family.name == "CPU");
}

TEST_CASE("families: only NVIDIA's own driver is given PTX") {
  for (const std::string platform : {"NVIDIA CUDA", "Portable Computing Language", "rusticl"}) {
    INFO(platform);
    DeviceFacts device = gpu("NVIDIA H100", "OpenCL 3.0", "NVIDIA", 0x10de, platform.c_str());
    device.compute_capability = platform == "rusticl" ? 0 : 9;
    device.derive();
    CHECK(device.family.name == "NVIDIA");
    CHECK(device.tensor_cores == (platform == "NVIDIA CUDA"));
    CHECK((device.dot_product == DeviceFacts::DotProduct::kPtx) == device.tensor_cores);
  }
}

TEST_CASE("families: inlining is left to Mesa only where it has no function calls") {
  DeviceFacts device = recorded_device("mali-g610-rusticl");
  CHECK(device.inlines_by_itself);
  device.name = "llvmpipe (LLVM 19.1.7, 256 bits)";
  device.derive();
  CHECK_FALSE(device.inlines_by_itself);
}

TEST_CASE("families: untuned MobileNetV2 keeps within each one's registers and groups") {
  for (const char* name : {"Mali-T860", "Mali-G71", "Mali-G76", "Mali-G610", "FD660", "FD740",
                           "PowerVR", "Intel", "Radeon"}) {
    DeviceFacts device = recorded_device("mali-g610-rusticl");
    device.name = name;
    device.derive();
    for (const Precision precision : {Precision::kFp32, Precision::kFp16Fast}) {
      std::vector<Task> tasks;
      const Program program = compile(mobilenet_v2(), device, {}, {precision}, &tasks);
      for (size_t i = 0; i < program.launches.size(); ++i) {
        const Launch& launch = program.launches[i];
        INFO(device.name, ": ", launch.work.signature, ": ", launch.choice);
        CHECK(launch.registers <= device.family.registers);
        CHECK(launch.group_size <= device.family.group_size);
        const std::vector<Choice> choices = choices_for(tasks[i], {device, precision});
        CHECK(find_choice(choices, launch.choice)->footprint.sums <= device.family.sums);
      }
    }
  }
}

}  // namespace clpace::testing
