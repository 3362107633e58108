# Conda environments for ./dev. Each is named after its file's contents, so checkouts share one, and
# a changed pin makes a new one.

# Prints the prefix of the environment that the file $1 describes, creating it if need be.
environment() {
  local home=${XDG_CACHE_HOME:-$HOME/.cache}/tilepool/environments
  local prefix
  prefix=$home/$(sed 's/ *#.*//; /^$/d' "$1" | sha256sum | cut -c1-12)
  if [[ ! -e $prefix/.complete ]]; then
    mkdir -p "$home"
    (
      flock 9
      [[ -e $prefix/.complete ]] || create_environment "$1" "$prefix"
    ) 9>"$prefix.lock" >&2 || return
  fi
  echo "$prefix"
}

create_environment() {
  local installer
  if ! installer=$(type -P micromamba || type -P mamba || type -P conda); then
    echo "tilepool installs its toolchain with micromamba, mamba or conda, and none is on PATH."
    echo "Install one, then run this again: https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
    return 1
  fi
  echo "Installing $1 into $2. This happens once, and takes a few minutes."
  rm -rf "$2"
  if [[ $installer == */micromamba ]]; then
    "$installer" create --yes --quiet --prefix "$2" --file "$1" || return
  else
    CONDA_ALWAYS_YES=true "$installer" env create --quiet --prefix "$2" --file "$1" || return
  fi
  touch "$2/.complete"
}

# Makes the environment of the file $1 this shell's. Bazel needs no more than these variables.
activate() {
  CONDA_PREFIX=$(environment "$1") || exit
  export CONDA_PREFIX JAVA_HOME=$CONDA_PREFIX/lib/jvm PATH=$CONDA_PREFIX/bin:$PATH
}
