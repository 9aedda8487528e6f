# Tiny functions in chains that never cross. Each line that calls one says which, as "caller > callee".

def a3(x) = x + 1
def a2(x) = a3(x)  # Object#a2 > Object#a3
def a1(x)
  y = a2(x)  # Object#a1 > Object#a2
  a4(y)  # Object#a1 > Object#a4
end
def a4(x)
  if x.nil?
    puts "no"  # never
  end
  x - 1
end

module Sized  # <main> > <module:Sized>
  def size = Box::Lid.fits(@value)  # Sized#size > Box::Lid.fits
end

class Box  # <main> > <class:Box>
  include Sized

  def initialize(value)
    @value = b1(value)  # Box#initialize > Box#b1
  end

  def +(other) = b2(other)  # Box#+ > Box#b2
  def b1(x) = x + 2
  def b2(x) = x + 3
  def to_s = b3  # Box#to_s > Box#b3
  def b3 = @value.to_s

  define_method(:made) { |x| b4(x) }  # block in <class:Box> > Box#b4
  def b4(x) = x + 4

  class Lid  # <class:Box> > <class:Lid>
    def self.fits(x) = x + 5
  end
end

def boxes(x)
  box = Box.new(x)  # Object#boxes > Box#initialize
  y = box + x  # Object#boxes > Box#+
  "#{box}"  # Object#boxes > Box#to_s
  box.made(x)  # Object#boxes > block in <class:Box>
  y + box.size  # Object#boxes > Sized#size
end

def y2(x) = x + 6
def twice(x)
  yield x  # Object#twice > block in Object#blocks
  yield x  # Object#twice > block in Object#blocks
end
def blocks(x)
  twice(x) { |i| y2(i) }  # Object#blocks > Object#twice, block in Object#blocks > Object#y2
end

def key(x) = k2(x)  # Object#key > Object#k2
def k2(x) = -x
def through_c(x)
  [x, 1].sort_by do |i|  # Object#through_c > block in Object#through_c
    key(i)  # block in Object#through_c > Object#key
  end
end

def größe(x) = 函数(x)  # Object#größe > Object#函数
def 函数(x) = x + 7

FAILURE = ArgumentError.new.tap { |error| error.set_backtrace([]) }  # <main> > block in <main>
def fails(x) = raise(FAILURE)
def recovers(x) = x + 8
def catches(x)  # Object#catches > rescue in Object#catches
  fails(x)  # Object#catches > Object#fails
rescue ArgumentError
  recovers(x)  # Object#catches > Object#recovers, rescue in Object#catches > Object#recovers
end

def turn
  i = 0
  while (i += 1) < 300
    a1(i)  # Object#turn > Object#a1
    boxes(i)  # Object#turn > Object#boxes
    blocks(i)  # Object#turn > Object#blocks
    through_c(i)  # Object#turn > Object#through_c
    größe(i)  # Object#turn > Object#größe
    catches(i)  # Object#turn > Object#catches
  end
end

def main(last, greeting)
  turn  # Object#main > Object#turn
  $stdout.syswrite(greeting)
  turn while Time.now < last  # Object#main > Object#turn
end

# The first call has all compiled that the second runs.
main(Time.now + 0.01, "")  # <main> > Object#main
main(Time.now + ARGV.last.to_f, "ready\n")  # <main> > Object#main
