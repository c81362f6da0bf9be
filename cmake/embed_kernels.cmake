# Run with -P: writes OUTPUT, a C++ file that defines kernel_files() for the .cl files in FOLDER.
file(GLOB files "${FOLDER}/*.cl")
set(entries "")
foreach(file IN LISTS files)
  get_filename_component(name "${file}" NAME)
  file(READ "${file}" text)
  string(APPEND entries "      {\"${name}\", R\"opencl(${text})opencl\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"kernels/template.h\"

const clpace::KernelFiles& clpace::kernel_files() {
  static const auto& files = *new KernelFiles{
${entries}  };
  return files;
}
")
