"""Synthetic support tickets in English, German and Turkish, whose right answers are known."""

from random import Random
from typing import NamedTuple

from calibrant.wire.jsontext import Json

QUESTIONS: Json = {
    "team": {
        "type": "choice",
        "instructions": "Which team should handle this?",
        "criteria": {
            "billing": "Invoices and payments",
            "technical": "Bugs and outages",
            "shipping": "Parcels and delivery",
            "account": "Sign-in and profile",
        },
    },
    "urgent": {"type": "noul", "instructions": "Does the customer need help today?"},
}

_PROBLEMS = {
    "en": {
        "billing": ("I was charged twice this month.", "The invoice shows the wrong amount.", "My refund never came."),
        "technical": ("The app crashes on start.", "I get an error when I export.", "Pages load very slowly."),
        "shipping": ("My parcel has not arrived.", "The delivery went to another house.", "The box came damaged."),
        "account": ("I cannot reset my password.", "Please change my email address.", "My profile has been locked."),
    },
    "de": {
        "billing": ("Mir wurde doppelt abgebucht.", "Die Rechnung stimmt nicht.", "Die Erstattung fehlt noch."),
        "technical": ("Die App stürzt beim Start ab.", "Beim Export kommt ein Fehler.", "Alles lädt sehr langsam."),
        "shipping": ("Mein Paket ist nicht da.", "Die Lieferung ging zum Nachbarn.", "Der Karton war beschädigt."),
        "account": ("Mein Passwort geht nicht mehr.", "Bitte ändern Sie meine E-Mail.", "Mein Profil ist gesperrt."),
    },
    "tr": {
        "billing": ("Bu ay iki kez ücret alındı.", "Faturadaki tutar yanlış.", "İadem hâlâ yatmadı."),
        "technical": ("Uygulama açılırken çöküyor.", "Dışa aktarırken hata alıyorum.", "Sayfalar çok yavaş açılıyor."),
        "shipping": ("Kargom hâlâ gelmedi.", "Teslimat başka adrese yapılmış.", "Kutu hasarlı geldi."),
        "account": ("Şifremi sıfırlayamıyorum.", "E-posta adresimi değiştirin.", "Profilim kilitlenmiş."),
    },
}
# After the shift, customers describe the same problems in words that the toy model never learnt.
_NEW_WORDS = {
    "en": {
        "billing": "My Wallet balance is off.",
        "technical": "The Studio screen stays blank.",
        "shipping": "The Locker never opened.",
        "account": "My Passkey is rejected.",
    },
    "de": {
        "billing": "Mein Wallet-Stand ist zu niedrig.",
        "technical": "Das Studio bleibt leer.",
        "shipping": "Das Fach ging nicht auf.",
        "account": "Mein Passkey wird abgelehnt.",
    },
    "tr": {
        "billing": "Cüzdan bakiyem eksik.",
        "technical": "Stüdyo ekranı boş kalıyor.",
        "shipping": "Dolap hiç açılmadı.",
        "account": "Geçiş anahtarım reddediliyor.",
    },
}
_GREETINGS = {
    "en": "Hello, this is about order {}.",
    "de": "Guten Tag, es geht um Auftrag {}.",
    "tr": "Merhaba, {} numaralı siparişim için yazıyorum.",
}
_PRESSING = {
    "en": "I need this fixed today.",
    "de": "Ich brauche heute eine Lösung.",
    "tr": "Bugün çözülmesi gerekiyor.",
}
_CALM = {"en": "Thank you for your help.", "de": "Vielen Dank für Ihre Hilfe.", "tr": "Yardımınız için teşekkürler."}

_URGENT_SHARE = 0.3
_NEW_SHARE_AFTER_SHIFT = 0.8
# A second problem and a misleading tone keep the toy from being always right.
_SECOND_PROBLEM_SHARE = 0.1
_PRESSING_IF_URGENT = 0.97
_PRESSING_IF_NOT = 0.015


class Ticket(NamedTuple):
    text: str
    language: str
    truth: dict[str, str]


def ticket(random: Random, *, shifted: bool = False) -> Ticket:
    language = random.choice(list(_PROBLEMS))
    problems = _PROBLEMS[language]
    team = random.choice(list(problems))
    urgent = random.random() < _URGENT_SHARE

    has_new_words = shifted and random.random() < _NEW_SHARE_AFTER_SHIFT
    complaints = [_NEW_WORDS[language][team] if has_new_words else random.choice(problems[team])]
    if random.random() < _SECOND_PROBLEM_SHARE:
        position = random.randrange(2)
        second_team = random.choice(list(problems))
        complaints.insert(position, random.choice(problems[second_team]))

    pressing_share = _PRESSING_IF_URGENT if urgent else _PRESSING_IF_NOT
    closings = _PRESSING if random.random() < pressing_share else _CALM
    order_number = random.randrange(10**5, 10**6)
    greeting = _GREETINGS[language].format(order_number)
    return Ticket(
        text=" ".join([greeting, *complaints, closings[language]]),
        language=language,
        truth={"team": team, "urgent": "yes" if urgent else "no"},
    )
