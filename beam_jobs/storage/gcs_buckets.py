"""What a launcher can learn of a bucket in one request."""

from dataclasses import dataclass

from google.api_core import exceptions

from beam_jobs.storage.gcs_client import connected, split


@dataclass(frozen=True)
class Bucket:
    region: str  # empty for a bucket in several
    soft_delete: bool


def describe(path: str) -> Bucket | None:
    """None where the account lacks storage.buckets.get, as it does with the roles for objects."""
    with connected(path, "read") as link:
        try:
            bucket = link.client.get_bucket(split(path)[0], **link.options)
        except (exceptions.Forbidden, exceptions.Unauthorized):
            return None
    region = bucket.location.lower() if bucket.location_type == "region" else ""
    return Bucket(region, bool(bucket.soft_delete_policy.retention_duration_seconds))


def holds_any(prefix: str) -> bool:
    """Whether the path of any object may start so."""
    bucket, name = split(prefix)
    with connected(prefix, "list") as link:
        listing = link.client.list_blobs(bucket, prefix=name, page_size=1, **link.options)
        return bool(next(listing.pages).num_items or listing.next_page_token)
