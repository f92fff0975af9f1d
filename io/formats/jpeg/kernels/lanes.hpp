// The first of the two steps that own/tokens.hpp describes.

/// A lane loads a word for each round, of which the position within a byte wastes up to 7 bits.
inline constexpr int kRoundSteps = 56 / TokenTables::kMostLookupBits;
inline constexpr std::uint32_t kMostRoundBits = kRoundSteps * TokenTables::kLongestSymbol;
inline constexpr int kLanes = Piece::kLanes;

/// Loads the bits from a position on, above a marker. Shifts move the marker up, so its place
/// tells how far the lane has come from the byte of that position, and no counter is needed.
HWY_INLINE std::uint64_t load_marked(const std::uint8_t* data, std::uint32_t position) {
  return (word_at(data + position / 8) | 1U) << position % 8;
}

/// Takes every lane through `rounds` rounds.
HWY_NOINLINE void run_lanes(const TokenTables& tables, const std::uint8_t* data,
                            ScanPlace (&places)[kLanes], std::size_t rounds, Token* tokens) {
  std::uint64_t bits[kLanes];
  std::size_t states[kLanes];
  // The registers are needed for the two above, and these are used only once in a round.
  const std::uint8_t* volatile bytes[kLanes];
  const auto enter = [&](auto lane, ScanPlace place) GRAYHOUND_INLINED {
    bytes[lane] = data + place.position / 8;
    bits[lane] = load_marked(data, place.position);
    states[lane] = place.state;
  };
  const auto place_of = [&](auto lane) GRAYHOUND_INLINED {
    const auto byte = static_cast<std::uint32_t>(bytes[lane] - data);
    return ScanPlace{8 * byte + __builtin_ctzll(bits[lane]),
                     static_cast<std::uint32_t>(states[lane])};
  };

  unrolled<kLanes>([&](auto lane) GRAYHOUND_INLINED { enter(lane, places[lane]); });
  for (const Token* const end = tokens + rounds * kRoundSteps; tokens != end;
       tokens += kRoundSteps) {
    unrolled<kRoundSteps * kLanes>([&](auto turn) GRAYHOUND_INLINED {
      constexpr std::integral_constant<int, turn % kLanes> kLane;
      Token& token = tokens[kLane * Piece::kLaneTokens + turn / kLanes];
      const TokenTables::State& state = tables.states[states[kLane]];
      const std::uint32_t index =
          state.lookups +
          static_cast<std::uint32_t>(bits[kLane] >> (64 - TokenTables::kLookupBits));
      const std::uint32_t next = state.base + tables.advances[index];
      if (HWY_UNLIKELY(next & TokenTables::kOverrun)) {
        ScanPlace place = place_of(kLane);
        token = tables.step_by_symbol(data, place);
        return enter(kLane, place);
      }
      // Two stores take fewer instructions than joining the halves would.
      const auto found = bits_as<std::uint32_t>(tables.lookups[index]);
      std::memcpy(&token, &found, sizeof token);
      static_cast<volatile std::uint16_t&>(token.bits) =
          static_cast<std::uint16_t>(std::rotl(bits[kLane], 16));
      bits[kLane] <<= found % 64;
      states[kLane] = next;
    });
    unrolled<kLanes>([&](auto lane) GRAYHOUND_INLINED {
      const auto taken = static_cast<std::uint32_t>(__builtin_ctzll(bits[lane]));
      const std::uint8_t* const byte = bytes[lane] + taken / 8;
      bytes[lane] = byte;
      bits[lane] = load_marked(byte, taken % 8);
    });
  }
  unrolled<kLanes>([&](auto lane) GRAYHOUND_INLINED { places[lane] = place_of(lane); });
}

/// Gives each lane one piece. Their tokens begin after the `used` first of the lane. Returns how
/// many are used afterwards.
std::size_t tokenise_together(const TokenTables& tables, const std::uint8_t* data,
                              std::span<Piece> pieces, Token* tokens, std::size_t used) {
  // While an entry may still move, the lanes must pause often enough to leave it near its limit.
  constexpr std::size_t kRoundsNearEntry = 8;
  for (std::size_t lane = 0; lane < pieces.size(); ++lane) {
    pieces[lane].exit = pieces[lane].entry;
    pieces[lane].first = pieces[lane].last = tokens + lane * Piece::kLaneTokens + used;
  }
  while (true) {
    std::size_t rounds = (Piece::kLaneTokens - used) / kRoundSteps;
    Piece* running[kLanes]{};
    const Piece* any = nullptr;
    for (std::size_t lane = 0; lane < pieces.size(); ++lane) {
      Piece& piece = pieces[lane];
      const std::size_t most = (piece.end - piece.exit.position) / kMostRoundBits;
      if (most == 0) continue;
      any = running[lane] = &piece;
      rounds = std::min(rounds, most);
      if (piece.exit.position < piece.latest_entry) rounds = std::min(rounds, kRoundsNearEntry);
    }
    if (any == nullptr || rounds == 0) return used;

    // A lane that has finished follows another, so that it stays within the data.
    ScanPlace places[kLanes];
    for (int lane = 0; lane < kLanes; ++lane)
      places[lane] = (running[lane] != nullptr ? running[lane] : any)->exit;
    run_lanes(tables, data, places, rounds, tokens + used);
    used += rounds * kRoundSteps;
    for (int lane = 0; lane < kLanes; ++lane) {
      Piece* const piece = running[lane];
      if (piece == nullptr) continue;
      piece->exit = places[lane];
      piece->last += rounds * kRoundSteps;
      // The piece before this one may stop a round short of its end.
      if (piece->exit.position + kMostRoundBits > piece->latest_entry) continue;
      piece->entry = piece->exit;
      piece->first = piece->last;
    }
  }
}

void tokenise_on_target(const TokenTables& tables, const std::uint8_t* data,
                        std::span<Piece> pieces, Token* tokens) {
  for (std::size_t first = 0, used = 0; first < pieces.size(); first += kLanes) {
    const std::size_t count = std::min(Piece::kLanes, pieces.size() - first);
    used = tokenise_together(tables, data, pieces.subspan(first, count), tokens, used);
  }
}
