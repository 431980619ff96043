"""Language servers: started on demand, in the sandbox, and kept for a while."""
