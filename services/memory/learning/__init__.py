"""What is learned from receipts and conversations: concepts, routes, lessons and summaries."""
