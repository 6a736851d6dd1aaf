# The implementer's actions on files. Its words are in /tree/action, and are never read as shell.
word() { cat "/tree/action/$1" && echo .; }
path=$(word path) text=$(word text)
path=${path%.} text=${text%.}
read -r action line room </tree/action/numbers

refuse() { echo "$1" && exit 1; }

case $action in
read)
  if [ -d "${path:=.}" ]; then
    git ls-files --cached --others --exclude-standard -- "$path"
    exit
  fi
  [ -f "$path" ] || refuse "There is no such file."
  awk -v first="$line" -v room="$room" '
    NR >= first && (used += length + 1) <= room { shown = shown $0 "\n"; last = NR }
    NR == first && !last { shown = substr($0, 1, room) "\n"; last = NR }
    END { printf "Lines %d to %d of %d:\n%s", first, last, NR, shown }' <"$path"
  ;;
search)
  for syntax in -E -F; do
    git grep -n -I --untracked "$syntax" -e "$text" -- "${path:-.}" 2>/dev/null && exit
  done
  echo "Nothing matches."
  ;;
write)
  [ -n "$path" ] || refuse "Give the file's path."
  mkdir -p -- "$(dirname -- "$path")" && cat /tree/action/new_text >"$path" && echo "Written."
  ;;
edit)
  [ -f "$path" ] || refuse "There is no such file."
  [ -n "$text" ] || refuse "Give the text to replace."
  whole=$(cat <"$path" && echo .) && whole=${whole%.}
  new=/tree/action/new_text
  case $whole in *"$(printf '\r')
"*) text=$(word text.crlf) && text=${text%.} new=$new.crlf ;; esac
  case $whole in
  *"$text"*"$text"*) refuse "That text is there more than once. Give more of it." ;;
  *"$text"*) before=${whole%%"$text"*} ;;
  *) refuse "That text is not in the file. Copy it exactly, with its spaces." ;;
  esac
  printf %s "$before$text" | wc -c | {
    read -r used
    { printf %s "$before" && cat "$new" && printf %s "$whole" | tail -c "+$((used + 1))"; } >"$path"
  } && echo "Edited."
  ;;
esac
