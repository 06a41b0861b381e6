"""What every suite shares: processes, timing, data, tables and the page."""
