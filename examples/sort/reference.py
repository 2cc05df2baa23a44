def sort(x):
    x.sort()
