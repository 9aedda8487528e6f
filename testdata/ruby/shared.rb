# Two classes share one definition of a method. They are made and freed at random, so that each takes the other's address.
module Work
  def work(i) = descend(4, i)
end

module Basket; end

def descend(depth, i) = depth > 0 ? descend(depth - 1, i) : (i -= 1 while i > 0)

def plant(name)
  Basket.const_set(name, Class.new).define_method(:work, Work.instance_method(:work))
  fruit = Basket.send(:remove_const, name).new
  3.times { GC.start(full_mark: false) } # the names of old methods are read later
  fruit
end

def via_apple = plant(:Apple).work(200_000)
def via_berry = plant(:Berry).work(200_000)

last = Time.now + ARGV.last.to_f
random = Random.new(1)
while Time.now < last
  random.rand(2).zero? ? via_apple : via_berry
  GC.start
end
