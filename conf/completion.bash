# shellcheck shell=bash
# Bash completion for molt. An admin command's words come from the running node.

_molt() {
  local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} choices="" i
  local ctl=("${COMP_WORDS[0]}" ctl) command=()
  if ((COMP_CWORD == 1)); then
    choices="run check inspect types new top ctl --help --version"
  elif [[ ${COMP_WORDS[1]} != @(ctl|top) || $previous == --@(socket|config) ]]; then
    return # file names
  else
    for ((i = 2; i < COMP_CWORD; i++)); do
      if ((${#command[@]} == 0)) && [[ ${COMP_WORDS[i]} == --@(socket|config|node) ]]; then
        ctl+=("${COMP_WORDS[@]:i:2}")
        i=$((i + 1))
      elif [[ ${COMP_WORDS[i]} != --json ]]; then
        command+=("${COMP_WORDS[i]}")
      fi
    done
    if ((${#command[@]} == 0)) && [[ $current == -* ]]; then
      choices="--socket --config --node --json"
    else
      choices=$("${ctl[@]}" --complete "${command[@]}" 2>/dev/null)
    fi
  fi
  # Not compgen -W, which would expand whatever a service has put in its name.
  local choice words
  read -rd '' -a words <<<"$choices"
  COMPREPLY=()
  for choice in "${words[@]}"; do
    [[ $choice != "$current"* ]] || COMPREPLY+=("$(printf %q "$choice")")
  done
}
complete -o default -F _molt molt
