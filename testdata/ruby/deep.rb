# Two methods call each other as often as the first argument says.
def bottom(last)
  nil while Time.now < last
end

def down(n, last) = n.zero? ? bottom(last) : again(n, last)
def again(n, last) = down(n - 1, last)

down(ARGV.first.to_i, Time.now + ARGV.last.to_f)
