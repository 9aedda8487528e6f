# Two classes of one shape are made, run and freed at random, so that each takes the other's addresses.
require "objspace"

module Basket; end

def plant(name, padding)
  Basket.module_eval(<<~RUBY, "#{name.downcase}.rb", 1)
    class #{name}#{"\n" * padding}
      def #{name.downcase}(i) = descend(4, i)
    end
  RUBY
  Basket.send(:remove_const, name)
end

def descend(depth, i) = depth > 0 ? descend(depth - 1, i) : (i -= 1 while i > 0)

def via_apple(fruit) = fruit.apple(50_000)
def via_berry(fruit) = fruit.berry(50_000)

def address_of(object) = ObjectSpace.dump(object)[/0x\h+/]

def main(last)
  random = Random.new(1)
  names = {}
  reused = false
  while Time.now < last
    name, padding = [["Apple", 0], ["Berry", 3]].sample(random: random)
    random.rand(4).times { Module.new } # or else each may keep to places of its own
    fruit = plant(name, padding).new
    3.times { GC.start(full_mark: false) } if random.rand(2).zero? # the names of old methods are read later
    name == "Apple" ? via_apple(fruit) : via_berry(fruit)
    reused |= (names[address_of(fruit.class)] ||= name) != name
    GC.start(immediate_sweep: random.rand(2).zero?)
    GC.compact if random.rand(50).zero?
  end
  puts "reused" if reused
end

main(Time.now + ARGV.last.to_f)
