"""Filling real tables: wild cells, holes of several shapes, time order and error bars."""
