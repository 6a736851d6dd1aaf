"""The gate's own calls, beside those of Temporal's that it passes on. Their bodies are bytes."""

from typing import Final

ASK_LEAVE: Final = "/human42.Gate/AskLeave"
GET_BLOB: Final = "/human42.Gate/GetBlob"
PUT_BLOB: Final = "/human42.Gate/PutBlob"
TOKEN_HEADER: Final = "task-token-bin"  # noqa: S105
# A task's small blobs ride in its headers, under this and their digest. That saves calls.
ENCLOSED: Final = "blob/"

SMALL_BLOB_MAX_BYTES: Final = 16_384
MESSAGE_MAX_BYTES: Final = 16_000_000
PUT_MAX_BYTES: Final = 1_000_000
# All the files of one workload's job, both ways, apart from its repository.
JOB_MAX_BYTES: Final = 100_000_000
RESULT_MAX_BYTES: Final = 2048
KEEPALIVE_MS: Final = 5000

PULL_JOB: Final = "/human42.Gate/PullJob"
RENEW_JOB: Final = "/human42.Gate/RenewJob"
ANSWER_JOB: Final = "/human42.Gate/AnswerJob"
# The reply to those two while the job is still the caller's.
HELD: Final = b"held"

FOLLOW_FEED: Final = "/human42.Gate/FollowFeed"
GET_PAGE: Final = "/human42.Gate/GetPage"
