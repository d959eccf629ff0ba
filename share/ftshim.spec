# rpmbuild -tb ftshim-VERSION.tar.gz
# With `--with slurm` it needs Slurm's headers. Build that against the site's own release of Slurm.
%bcond_with slurm

Name:           ftshim
Version:        1.0.0
Release:        1%{?dist}
Summary:        Saves the HDF5 files of MPI jobs that fail
License:        Unspecified
Source0:        %{name}-%{version}.tar.gz
BuildRequires:  gcc-c++ make pkgconfig hdf5-devel jansson-devel nettle-devel xxhash-devel elfutils-devel
%if %{with slurm}
BuildRequires:  slurm-devel
%endif
Requires:       libunwind

%description
A library that is preloaded into unmodified MPI programs. When a rank aborts,
crashes, deadlocks or is killed, the job's HDF5 and netCDF files are saved
from node-local disk, and the user is told why it died.

%prep
%setup -q

%build
%configure %{!?with_slurm:ac_cv_header_slurm_spank_h=no}
%make_build

%install
%make_install

%files
%doc README.md CHANGELOG.md docs/*.md share/examples
%{_bindir}/ftshim
%{_libdir}/libftshim.so
%{_libexecdir}/ftshim
%{_mandir}/man*/*ftshim*
%{_datadir}/bash-completion/completions/ftshim
%{_datadir}/modulefiles/ftshim
