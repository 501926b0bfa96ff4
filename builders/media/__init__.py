"""Images, videos, masks and rectangles."""
