# The implementer's actions on files. Its words are in /tree/action, and are never read as shell.
word() { cat "/tree/action/$1" && echo .; }
path=$(word path) text=$(word text)
path=${path%.} text=${text%.}
read -r action line room </tree/action/numbers

refuse() { echo "$1" && exit 1; }

check_writing() {
  git check-ignore -q -- "$path" 2>/dev/null
  [ $? = 1 ] || refuse "Git would not keep a file at that path."
  # That is what the implementer is shown in place of a key.
  if grep -qF '[a secret key]' /tree/action/new_text && ! grep -qsF -e '[a secret key]' -- "$path"; then
    refuse "That would replace a key. Edit only the other lines."
  fi
}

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
  for syntax in -P -E -F; do
    git grep -n -I --untracked --no-exclude-standard "$syntax" -e "$text" -- "${path:-.}" 2>/dev/null && exit
  done
  echo "Nothing matches."
  ;;
write)
  [ -n "$path" ] || refuse "Give the file's path."
  check_writing
  mkdir -p -- "$(dirname -- "$path")" && cat /tree/action/new_text >"$path" && echo "Written."
  ;;
edit)
  [ -f "$path" ] || refuse "There is no such file."
  [ -n "$text" ] || refuse "Give the text to replace."
  [ "$text." != "$(word new_text)" ] || refuse "The new text is the same, so nothing changed."
  check_writing
  [ "$(tr -cd '\000' <"$path" | wc -c)" -eq 0 ] || refuse "That is not a text file."
  whole=$(cat <"$path" && echo .) && whole=${whole%.}
  new=/tree/action/new_text crlf=$(word text.crlf) cr=$(printf '\r')
  case $whole in *"$cr"*)
    case $whole in *"${crlf%.}"*) text=${crlf%.} new=$new.crlf ;; esac ;;
  esac
  case $whole in
  *"$text"*"$text"*) refuse "That text is there more than once. Give more of it." ;;
  *"$text"*) before=${whole%%"$text"*} ;;
  *) refuse "That text is not in the file. Copy it exactly, with its spaces. The file holds:
$whole" ;;
  esac
  printf %s "$before$text" | wc -c | {
    read -r used
    { printf %s "$before" && cat "$new" && printf %s "$whole" | tail -c "+$((used + 1))"; } >"$path"
  } && echo "Edited."
  ;;
esac
