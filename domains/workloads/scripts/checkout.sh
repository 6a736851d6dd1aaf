# Makes a clean copy of the repository with the changes so far, and leaves $start naming the files
# as they were before this stage's own changes. Needs only sh and git.
set -e
read -r base </tree/base
mkdir -p /scratch/repository/.git/objects/info /scratch/repository/.git/refs /scratch/repository/.git/info
cd /scratch/repository
echo "$base" >.git/HEAD
echo "$base" >.git/shallow
echo /tree/objects >.git/objects/info/alternates
printf '[user]\nname = Human42\nemail = substrate@human42.invalid\n' >.git/config
# Files keep the very bytes that git holds, so that a patch shows only what a command changed.
echo '* -text -filter -ident -working-tree-encoding' >.git/info/attributes
git read-tree HEAD
echo __pycache__/ >.git/info/exclude
[ -n "$(git ls-files '*node_modules/*')" ] || echo node_modules/ >>.git/info/exclude
start=$base
if [ -s /tree/earlier.patch ]; then
  git apply --cached --whitespace=nowarn /tree/earlier.patch
  start=$(git write-tree)
fi
if [ -s /tree/own.patch ]; then
  git apply --cached --whitespace=nowarn /tree/own.patch
fi
git checkout-index --all --index
# A command may do as it likes to its .git, since we go by a copy.
cp -R .git /scratch/git
our_git() { git --git-dir=/scratch/git --work-tree=/scratch/repository "$@"; }
export CI=true HUMAN42_OUTPUTS=/tree/outputs
set +e
