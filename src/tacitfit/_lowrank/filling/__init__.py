"""What a dense table needs beyond its low rank: shaped holes, time order and error bars."""
