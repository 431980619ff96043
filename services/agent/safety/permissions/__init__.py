"""Whether a call may go ahead: approvals, and the reading of shell lines."""
