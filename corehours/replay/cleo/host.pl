# Runs one Cleo scheduler module for the simulator, which is the parent process.
# Needs nothing beyond perl itself. wire.py describes the values, and module.py is the other side.

# This comes first in the file, so that the module sees none of our variables or pragmas.
sub Host::evaluate { eval shift }

package Host;
use strict;

our ($now, $is_armed, $is_overdue, $seconds) = (0);
my ($input, $replies, $unread, $unsent, $is_stale, $follows_guide, $is_logging, $file);
# These copies of the simulator's state answer most questions without a round trip. A task's hash is never changed.
my (@queue, %waiting, %running, @free);
my (%data, %user_values, %settled);

BEGIN {
    *CORE::GLOBAL::time      = sub ()   { int $now };
    *CORE::GLOBAL::localtime = sub (;$) { CORE::localtime(@_ ? $_[0] : int $now) };
    *CORE::GLOBAL::gmtime    = sub (;$) { CORE::gmtime(@_ ? $_[0] : int $now) };
    *CORE::GLOBAL::alarm     = sub (;$) { 0 };
    *CORE::GLOBAL::exit      = sub (;$) {
        CORE::exit($_[0] || 0) if $$ != $Host::process;
        die sprintf "it called exit at %s line %d.\n", (caller)[1, 2];
    };
}

# ---- Messages

my %ESCAPED = ("\\" => "\\\\", "\t" => "\\t", "\n" => "\\n");
my %PLAIN   = reverse %ESCAPED;

sub encode {
    my ($value, $depth) = @_;
    return 'u' unless defined $value;
    if (ref $value eq 'ARRAY' || ref $value eq 'HASH') {
        die "a value is nested too deeply\n" if $depth > 20;
        my @items = ref $value eq 'ARRAY' ? @$value : map { $_, $value->{$_} } sort keys %$value;
        return join "\t", (ref $value eq 'ARRAY' ? '[' : '{') . @items, map { encode($_, $depth + 1) } @items;
    }
    $value = "$value";
    utf8::encode($value) if utf8::is_utf8($value);
    $value =~ s/([\\\t\n])/$ESCAPED{$1}/g;
    return "s$value";
}

sub decode {
    my ($tokens, $count) = @_;
    my @values;
    while (@$tokens && @values != $count) {
        my $text = shift @$tokens;
        my $kind = substr $text, 0, 1, '';
        if    ($kind eq 's') { $text =~ s/(\\.)/$PLAIN{$1}/g; push @values, $text }
        elsif ($kind eq 'n') { push @values, 0 + $text }
        elsif ($kind eq 'u') { push @values, undef }
        elsif ($kind eq '[') { push @values, [decode($tokens, $text)] }
        else                 { push @values, {decode($tokens, $text)} }
    }
    return @values;
}

sub flush {
    while (length $unsent) {
        my $written = syswrite $replies, $unsent;
        CORE::exit(0) unless $written || $is_overdue;    # A signal may interrupt the write.
        substr $unsent, 0, $written, '';
    }
}

# This avoids readline, which depends on the module's $/ and would show up in the module's error messages.
sub next_line {
    my $end;
    until (($end = index $unread, "\n") >= 0) {
        my $count = sysread $input, $unread, 65536, length $unread;
        return undef unless $count || (!defined $count && $is_overdue);
    }
    return substr substr($unread, 0, $end + 1, ''), 0, $end;
}

# Applies changes and runs procedures until an answer comes.
sub listen_for_answer {
    flush();
    while (defined(my $line = next_line())) {
        my $kind   = substr $line, 0, 1, '';
        my @fields = split /\t/, $line;
        if ($kind eq 'X') {
            delete $running{$line};
            my $task  = delete $waiting{$line} or next;
            my $index = 0;
            $index++ until $queue[$index] == $task;
            splice @queue, $index, 1;
        }
        elsif ($kind eq 'W') {
            my ($id, $position, $np, $blocks, $limit) = map { 0 + $_ } splice @fields, 0, 5;
            splice @queue, $position, 0, $waiting{$id} = {
                id => $id, user => decode(\@fields, 1), np => $np, timelimit => $limit, is_own => 1,
                blocked => $follows_guide && $blocks ? 1 : $blocks,
            };
        }
        elsif ($kind eq 'R') {
            my ($id, $np, $extra, $time) = map { 0 + $_ } splice @fields, 0, 4;
            $running{$id} = {id => $id, user => decode(\@fields, 1), np => $np, npextra => $extra, time => $time};
        }
        elsif ($kind eq 'F') { @free = @fields }
        elsif ($kind eq 'C') { $is_stale = 0; call(splice(@fields, 0, 3), decode(\@fields, -1)); flush() }
        else                 { $is_stale = 0; return (decode(\@fields, 1))[0] }
    }
    CORE::exit(0);
}

sub overrun {
    my $depth = 0;
    $depth++ while caller($depth) && (caller $depth)[0] ne 'CleoScheduler';
    my $place = caller($depth) ? " and was stopped at $file line " . (caller $depth)[2] : '';
    die "it ran for more than $seconds s$place\n";
}

# An interruption must not cut a message in two, so it waits until the exchange is over.
sub request {
    my ($kind, $name, @arguments) = @_;
    my $line = join "\t", "${kind}s$name", 's' . (caller 1)[2], map { encode($_, 0) } @arguments;
    my $answer;
    {
        local $is_armed = 0;
        $unsent .= "$line\n";
        if    ($kind eq 'A')             { $answer = listen_for_answer() }
        elsif (length($unsent) > 30_000) { flush() }
    }
    overrun() if $is_overdue && $is_armed;
    return $answer;
}

sub ask     { unshift @_, 'A'; goto &request }
sub command { $is_stale = 1; unshift @_, 'T'; goto &request }
sub current { ask('sync') if $is_stale }

# Caches an answer that cannot change during a replay.
sub remembered {
    my $key = join "\t", @_;
    return exists $settled{$key} ? $settled{$key} : ($settled{$key} = ask(@_));
}

# ---- The host functions

# Perl walks each new hash in another order, and modules' results follow it. With that switched off, one
# order would favour the same tasks in every pass, so the orders come from a fixed sequence instead.
my $can_shuffle = eval { require Hash::Util; defined &Hash::Util::hash_traversal_mask };
my $mask        = 2;

sub shuffled {
    $mask = $mask * 48271 % 2147483647;
    &Hash::Util::hash_traversal_mask($_[0], $mask) if $can_shuffle;
    return $_[0];
}

my $has_select_cpus;
my %FUNCTIONS = (
    MODE_RUN_ALLOW   => sub () { 1 },
    MODE_QUEUE_ALLOW => sub () { 8 },

    # select_cpus must be called while `run` is, so then the call cannot wait for the next flush.
    run           => sub { $has_select_cpus ? ask('run', $_[0], @_[1 .. $#_]) : command('run', $_[0], @_[1 .. $#_]); return },
    block         => sub { command('block',         @_[0, 1]);   return },
    unblock       => sub { command('unblock',       @_[0, 1]);   return },
    move          => sub { command('move',          @_[0, 1]);   return },
    set_task_info => sub { command('set_task_info', @_[0 .. 2]); return },
    set_task_attr => sub { command('set_task_attr', @_[0 .. 2]); return },
    disturb_at    => sub { request('T', 'disturb_at', $_[0]); return },
    disturb_if    => sub { request('T', 'disturb_if', @_[0 .. 4], $_[5] ? 1 : 0); return },
    cleo_log      => sub { request('T', 'cleo_log', join '', @_) if $is_logging; return },

    violates      => sub { ask('violates', $_[0], $_[1] ? 1 : 0) },
    get_task_attr => sub { ask('get_task_attr', @_[0, 1]) },
    get_pe_info   => sub { ask('get_pe_info',   @_[0, 1]) },
    list_running  => sub () { ask('list_running') },
    list_queued   => sub () { ask('list_queued') },
    get_task_info => sub {
        my ($id, $name) = @_;
        my $task = !$is_stale && $waiting{$id};
        return $task->{blocked} ? 1 : 0 if $task && $name eq 'blocked';
        return $task->{$name} if $task && $name ne 'is_own' && exists $task->{$name};
        return ask('get_task_info', $id, $name);
    },
    list_future   => sub () { current(); shuffled({map { $_ => {%{$running{$_}}} } keys %running}) },
    get_free_cpus => sub () { current(); [@free] },
    get_time      => sub () { int $now },
    get_mode      => sub () { remembered('get_mode') },

    get_settings => sub {
        my @values = @{remembered('get_settings', $_[0], @_[1 .. $#_])};
        return wantarray ? @values : $follows_guide ? $values[0] : scalar @values;
    },
    get_user_profile_info => sub { remembered('get_user_profile_info', @_[0 .. 2]) },
    get_user_info         => sub {
        my ($user, $name) = @_;
        my $stored = $user_values{$user} || {};
        return $stored->{$name} if exists $stored->{$name};
        return remembered('get_user_profile_info', $user, '', $name) // ($follows_guide ? $stored->{"__$name"} : undef);
    },
    set_user_info => sub { $user_values{$_[0]}{($follows_guide ? '__' : '') . $_[1]} = $_[2]; return },
    save_data     => sub { $data{$_[0]} = $_[1]; return },
    get_data      => sub ($) { $data{$_[0]} },
);

# ---- The module's procedures

sub procedure { CleoScheduler->can($_[0]) }

sub announce {
    $has_select_cpus = procedure('select_cpus');
    $follows_guide   = ask('announce', grep { procedure($_) } qw(do_schedule do_scedule start stop event select_cpus));
}

sub load {
    ($file, my $source, $is_logging, my $is_from_guide) = @_;
    $file =~ tr/"\n/__/;
    $^T = int $now;
    no strict 'refs';
    *{"CleoScheduler::$_"} = $FUNCTIONS{$_} for keys %FUNCTIONS;
    # Assigning the variable from this package makes `use strict` accept it in the module.
    *{'CleoScheduler::cleo'} = \my $version;
    # A module written to Cleo's guide need not be strict, or declare $cleo as a package variable.
    my $strictness = $is_from_guide ? '' : 'use strict qw(vars subs);';
    # The dialect is settled once the text is compiled, before any of it runs.
    evaluate("package CleoScheduler; $strictness Host::announce();\n#line 1 \"$file\"\n$source");
    die $@ if $@;
    announce();
    my $hint = $source =~ /(^|;)\s*package\s/m ? '; a module must have no `package` line' : '';
    die "it defines no do_schedule$hint\n" unless procedure('do_schedule') || procedure('do_scedule');
    my $has_version = defined ${'CleoScheduler::cleo'} || ($is_from_guide && $source =~ /\bmy\s+\$cleo\s*=/);
    die "it does not set \$cleo; write `our \$cleo = 1.0;`\n" unless $has_version;
    return 0;
}

# Most modules look at the head of a long queue only, so its tasks are copied when they are first touched.
my ($touched, $plain_calls_left) = (0, 0);

sub schedule {
    my $main = procedure('do_schedule') || procedure('do_scedule');
    return $main->([map { +{%$_} } @queue], 0, @{[@free]}) if @queue < 20 || $plain_calls_left-- > 0;
    tie my @tasks, 'Host::LazyCopy', [@queue];
    $touched = 0;
    my $result = $main->(\@tasks, 0, @{[@free]});
    $plain_calls_left = $touched > @queue / 4 ? 50 : 0;
    return $result;
}

sub call {
    (my $name, $now, $seconds, my @arguments) = @_;
    our $depth;
    local $depth = $depth + 1;
    $now += 0;
    # Should the simulator be killed while a module loops, this ends perl.
    ($is_overdue = 0, CORE::alarm(2 * $seconds + 10)) if $depth == 1;
    my ($result, @selected);
    local $@;
    my $has_returned = eval {
        local $is_armed = 1;
        $result =
              $name eq 'do_schedule' ? schedule()
            : $name eq 'load'        ? load(@arguments)
            :                          procedure($name)->(@arguments, $name eq 'select_cpus' ? \@selected : ());
        1;
    };
    my $fault = !$has_returned ? "$@" || 'it died' : $result != 0 ? "it returned $result, not 0" : '';
    CORE::exit(0) if $$ != $Host::process;
    CORE::alarm(0) if $depth == 1;
    $unsent .= 'D' . join("\t", map { encode(defined $_ ? "$_" : '', 0) } $fault, @selected) . "\n";
}

package Host::LazyCopy;

# Holds the shared hashes, and in `own` the addresses of the items that are the module's to change.
sub TIEARRAY  { bless {items => $_[1], own => {}}, $_[0] }
sub FETCHSIZE { scalar @{$_[0]{items}} }
sub EXISTS    { exists $_[0]{items}[$_[1]] }
sub EXTEND    { }

sub FETCH {
    my ($self, $index) = @_;
    my $item = $self->{items}[$index];
    return $item if !ref $item || $self->{own}{0 + $item};
    $touched++;
    $item = $self->{items}[$index] = {%$item};
    $self->{own}{0 + $item} = $item;
}

sub adopt     { my $self = shift; ref and $self->{own}{0 + $_} = $_ for @_; @_ }
sub STORE     { ($_[0]{items}[$_[1]]) = $_[0]->adopt($_[2]) }
sub STORESIZE { $#{$_[0]{items}} = $_[1] - 1 }
sub CLEAR     { @{$_[0]{items}} = () }
sub PUSH      { my $self = shift; push @{$self->{items}}, $self->adopt(@_) }
sub UNSHIFT   { my $self = shift; unshift @{$self->{items}}, $self->adopt(@_) }
sub DELETE    { $_[0]->FETCH($_[1]); delete $_[0]{items}[$_[1]] }
sub SHIFT     { $_[0]->FETCH(0);     shift @{$_[0]{items}} }
sub POP       { $_[0]->FETCH(-1);    pop @{$_[0]{items}} }

sub SPLICE {
    my ($self, $offset, $length, @new) = @_;
    my $items = $self->{items};
    my @gone  = splice @$items, $offset // 0, $length // @$items, $self->adopt(@new);
    @gone = map { ref && !$self->{own}{0 + $_} ? {%$_} : $_ } @gone;
    return wantarray ? @gone : $gone[-1];
}

package Host;

our $process = $$;
open $input,   '<&=', $ARGV[0] or die "cannot open the simulator's pipe: $!\n";
open $replies, '>&=', $ARGV[1] or die "cannot open the simulator's pipe: $!\n";
binmode $_ for $input, $replies;
@ARGV = ();
$| = 1;
srand 0;
$SIG{USR1} = sub { $is_overdue = 1; overrun() if $is_armed };
$unsent = "ready\n";
listen_for_answer();
