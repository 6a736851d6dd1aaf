from substrate.gc_tuning import collect_seldom

collect_seldom()
