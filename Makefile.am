ACLOCAL_AMFLAGS = -I setup/m4
AM_CPPFLAGS = -include config.h $(CUDA_CPPFLAGS)
AM_CFLAGS = -std=c11 -fPIC -pthread $(WARNINGS)

bin_PROGRAMS = xhpl
noinst_LIBRARIES = libbackend.a libxhpl.a
CLEANFILES =
EXTRA_DIST = .clang-format .clang-tidy pyproject.toml gpu/hplgpu.map README.md \
  setup/common.sh setup/run setup/test setup/xhpl.bash tools/xhpl-report

# gpu/: the backend. What touches NVIDIA's own code is a library apart, so that the tests can link
# their stand-in in its place.

libbackend_a_SOURCES = \
  gpu/arithmetic.h gpu/backend.h gpu/checks.h gpu/device.h gpu/internal.h gpu/link.h gpu/ops.h \
  gpu/probe.h gpu/telemetry.h gpu/view.h \
  gpu/blas.c gpu/error.c gpu/event.c gpu/halve.c gpu/host_blas.c gpu/memory.c gpu/ops.c \
  gpu/check_twins.c gpu/emulation/crt.h gpu/emulation/twins.c \
  gpu/parallel.c gpu/state.c gpu/twins.c

if CUDA
libbackend_a_SOURCES += \
  gpu/cuda/staging.h gpu/cuda/vendor.h \
  gpu/cuda/cublas.c gpu/cuda/device.c gpu/cuda/device_blas.c gpu/cuda/emulate.c gpu/cuda/offload.c \
  gpu/cuda/partition.c gpu/cuda/probe.c gpu/cuda/queue.c gpu/cuda/selftest.c gpu/cuda/staging.c
noinst_LIBRARIES += libvendor.a
libvendor_a_SOURCES = gpu/cuda/loader.c $(KERNEL_INCLUDES) $(KERNELS)
VENDOR = libvendor.a
else
libbackend_a_SOURCES += gpu/nocuda.c
endif

if NCCL
libbackend_a_SOURCES += gpu/cuda/nccl.c
else
libbackend_a_SOURCES += gpu/nonccl.c
endif

if NVML
libbackend_a_SOURCES += gpu/cuda/nvml.c
else
libbackend_a_SOURCES += gpu/nonvml.c
endif

KERNELS = \
  gpu/kernels/generate.cu gpu/kernels/leaf.cu gpu/kernels/move.cu gpu/kernels/step.cu \
  gpu/kernels/checks.cu gpu/kernels/sums.cu gpu/kernels/trsm.cu \
  gpu/kernels/multiply.cu gpu/kernels/residues.cu
KERNEL_INCLUDES = \
  gpu/kernels/common.cuh gpu/kernels/hopper.cuh gpu/kernels/launch.h

# Without exceptions and guarded statics the objects need no C++ library, so $(CC) can link them.
.cu.o:
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(NVCC) -I$(srcdir) -std=c++17 $(CUDA_GENCODE) $(NVCC_WARNINGS) \
	  -Xcompiler -fPIC,-fno-exceptions,-fno-threadsafe-statics $(NVCCFLAGS) -c -o $@ $<

$(KERNELS:.cu=.o): gpu/arithmetic.h gpu/emulation/crt.h gpu/internal.h $(KERNEL_INCLUDES) \
  gpu/checks.h gpu/ops.h gpu/view.h

BACKEND_LIBS = libbackend.a $(VENDOR) $(CUDA_LIBS) $(BLAS_LIBS)

# libhplgpu. Without libtool, Automake builds a shared library as a program.

sharedlibdir = $(libdir)
sharedlib_PROGRAMS = libhplgpu.so.1
libhplgpu_so_1_SOURCES = gpu/blas.c
libhplgpu_so_1_LDADD = $(BACKEND_LIBS)
libhplgpu_so_1_LDFLAGS = -shared -Wl,-soname,libhplgpu.so.1,--as-needed \
  -Wl,--version-script,$(srcdir)/gpu/hplgpu.map
EXTRA_libhplgpu_so_1_DEPENDENCIES = $(VENDOR)
include_HEADERS = gpu/hplgpu.h
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = hplgpu.pc

install-data-hook:
	cd "$(DESTDIR)$(libdir)" && rm -f libhplgpu.so && $(LN_S) libhplgpu.so.1 libhplgpu.so

uninstall-hook:
	rm -f "$(DESTDIR)$(libdir)/libhplgpu.so"

# hpl/: the benchmark.

libxhpl_a_SOURCES = \
  hpl/fatal.c hpl/fatal.h \
  hpl/comm/activity.c hpl/comm/activity.h hpl/comm/grid.c hpl/comm/grid.h \
  hpl/comm/group.c hpl/comm/group.h hpl/comm/patterns.c hpl/comm/patterns.h \
  hpl/comm/transfer.c hpl/comm/transfer.h hpl/comm/transport.c hpl/comm/transport.h \
  hpl/comm/transport_mpi.c hpl/comm/transport_nccl.c hpl/comm/wait.c hpl/comm/wait.h \
  hpl/input/datfile.c hpl/input/datfile.h hpl/input/options.c hpl/input/options.h \
  hpl/input/plan.c hpl/input/plan.h hpl/input/resolve.c hpl/input/resolve.h \
  hpl/input/sizing.c hpl/input/sizing.h hpl/input/text.c hpl/input/text.h \
  hpl/input/values.c hpl/input/values.h \
  hpl/machine/binding.c hpl/machine/binding.h hpl/machine/machine.c hpl/machine/machine.h \
  hpl/machine/limits.c hpl/machine/limits.h hpl/machine/topology.c hpl/machine/topology.h \
  hpl/report/classic.c hpl/report/classic.h hpl/report/heading.c hpl/report/json.c \
  hpl/report/json.h hpl/report/monitor.c hpl/report/monitor.h hpl/report/report.c \
  hpl/report/report.h hpl/report/names.c hpl/report/say.c hpl/report/say.h \
  hpl/run/compare.c hpl/run/dry_run.c hpl/run/result.h hpl/run/rounds.c hpl/run/run.c \
  hpl/run/run.h hpl/run/trial.c hpl/run/trial.h \
  hpl/solve/algebra.c hpl/solve/algebra.h hpl/solve/backsolve.c hpl/solve/factor.c \
  hpl/solve/lu.c hpl/solve/matrix.c hpl/solve/matrix.h hpl/solve/panel.c hpl/solve/phases.c \
  hpl/solve/phases.h hpl/solve/problem.h hpl/solve/residual.c hpl/solve/schedule.c \
  hpl/solve/solve.c hpl/solve/solve.h hpl/solve/solver.h hpl/solve/swap.c hpl/solve/update.c \
  hpl/solve/verify.c hpl/solve/verify.h hpl/solve/workspace.c \
  hpl/validate/faults.c hpl/validate/health.c hpl/validate/probe.c hpl/validate/screen.c \
  hpl/validate/validate.h

LDADD = libxhpl.a $(BACKEND_LIBS) $(HWLOC_LIBS)
xhpl_SOURCES = hpl/main.c

if PYTHON_FOUND
bin_SCRIPTS = tools/xhpl-report
endif

dist_man_MANS = docs/xhpl.1 docs/hplgpu.3
dist_doc_DATA = HPL.dat.sample setup/slurm-example.sbatch \
  docs/building.md docs/clusters.md docs/design.md docs/emulation.md docs/json.md \
  docs/migrating.md docs/performance.md docs/report.png docs/scaling.md docs/tuning.md \
  docs/usage.md docs/validation.md

# bash-completion looks for a file with the command's name.
completiondir = $(datadir)/bash-completion/completions

install-data-local:
	$(MKDIR_P) "$(DESTDIR)$(completiondir)"
	$(INSTALL_DATA) $(srcdir)/setup/xhpl.bash "$(DESTDIR)$(completiondir)/xhpl"

uninstall-local:
	rm -f "$(DESTDIR)$(completiondir)/xhpl"

include testing/tests.am
